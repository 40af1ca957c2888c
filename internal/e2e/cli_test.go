package e2e

import (
	"bufio"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestRunAndItsHistory(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash(`printf '\033[31mtitle\a'; exit 2`), Call("read_file", `{"path":"a"}`), Echo))
	dir, out := Dir(t, Files{"a": "\x1b[2Jtext"}), t.TempDir()+"/out"
	r := u.pipe("\uFEFFread it\r\n", "run", "--cd", dir, "--read-only", "--out-dir", out)
	Equal(t, r.code, 0)
	Equal(t, r.stdout, "1\t\\x1b[2Jtext\n")
	Contains(t, r.stderr, "→ run_bash printf", "exit code 2\n→ read_file {\"path\":\"a\"}\n", "3 turns")
	Equal(t, u.model.Requests()[0].Last(), "read it\n")

	result := decode[map[string]json.RawMessage](t, string(Must(os.ReadFile(out+"/result.json"))(t)))
	Equal(t, strings.Join(slices.Sorted(maps.Keys(result)), " "),
		"error eventsPath exitCode finalMessage finishedAt model numTurns readOnlyViolation resultSubtype sessionId startedAt status totalCostUsd touchedFiles usage workdir")
	Equal(t, string(result["status"])+string(result["numTurns"])+string(result["touchedFiles"]), `"completed"3[]`)

	id := sessionOf(r.stderr)
	Equal(t, u.ok("logs", "--json", id), string(Must(os.ReadFile(out+"/events.jsonl"))(t)))
	shown := u.ok("ls") + u.ok("show", id[:8]) + u.ok("logs", "-f", "1")
	Contains(t, shown, id[:8]+"  completed", "Directory: "+dir, "Answer:    1\t\\x1b[2Jtext", `← title\a`)
	Lacks(t, shown, "\x1b")
	Contains(t, u.run("show", "zzz").stderr, `no session or delegation "zzz"`)
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	u, dir, out := newUser(t, Bash("sleep 600")), Dir(t, nil), t.TempDir()
	for want, args := range map[string][]string{
		"unknown flag":               {"run", "--nope"},
		"unknown command":            {"nope"},
		`unknown command "new"`:      {"prices", "new"},
		`unknown command "old"`:      {"image", "old"},
		"task is empty":              {"run", "--out-dir", out},
		"not both":                   {"run", "--brief", "f", "task"},
		"unknown backend":            {"run", "--cd", dir, "--backend", "nope", "--out-dir", out, "x"},
		"unknown toolset":            {"serve", "--toolsets", "nope"},
		"has no task":                {"eval", "."},
		`the effort is "hard"`:       {"run", "--effort", "hard", "x"},
		"number of tokens from 2048": {"run", "--autocompact", "400", "x"},
	} {
		r := u.run(args...)
		Equal(t, r.code, 2)
		Contains(t, r.stderr, "Error: ", want)
	}
	_, err := os.Stat(out + "/result.json")
	Fails(t, err)

	r := u.run("run", "--cd", dir, "--timeout", "1s", "--json", "x")
	Equal(t, r.code, 124)
	Contains(t, r.stdout, `"status": "timeout"`)

	// The line must come while the command still runs.
	run := u.command("run", "--cd", dir, "--out-dir", out, "x")
	progress := bufio.NewScanner(Must(run.StderrPipe())(t))
	Check(t, run.Start())
	for progress.Scan() && progress.Text() != "→ run_bash sleep 600" {
		continue
	}
	Check(t, run.Process.Signal(syscall.SIGTERM))
	Fails(t, run.Wait(), "exit status 143")
	Contains(t, string(Must(os.ReadFile(out+"/result.json"))(t)), `"status": "aborted"`, `"exitCode": 143`)
	Equal(t, len(u.leftovers()), 0)
}

func TestExecPassesStreamsAndCode(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	u.ok("image", "build")
	Equal(t, u.pipe("in\x00\xff", "exec", "--cd", Dir(t, nil), "--", "sh", "-c", "cat; echo err >&2; exit 9"), result{"in\x00\xff", "err\n", 9})
}

func TestVersionAndCompletions(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	Contains(t, u.ok("--version"), "paddock version ")
	Contains(t, u.ok("completion", "bash"), "__start_paddock")
	Contains(t, u.ok("__complete", "run", "--backend", ""), "default\n")
}

func TestWorkingDirectoryCannotChooseTheEndpoint(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	dir := u.config
	run := u.with("PADDOCK_CONFIG_DIR="+t.TempDir()).command("run", "x")
	run.Dir = dir
	output, _ := run.CombinedOutput()
	Contains(t, string(output), "no model is configured")
	Contains(t, u.with("PADDOCK_CONFIG_DIR=.").run("run", "x").stderr, "give an absolute path")
}
