package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// obedient runs each prompt as a script, and answers with its output.
func obedient(ctx context.Context, r Request) Reply {
	if r.Messages[len(r.Messages)-1].Role == "user" {
		return Bash(Guard+r.Last())(ctx, r)
	}
	return Echo(ctx, r)
}

func (u *user) staging(method string) *user {
	if method == "mirror" {
		return u.mirroring()
	}
	method = strings.Replace(method, "overlay", "bind", 1)
	Put(u.t, u.config, Files{"config.toml": "[sandbox]\nworkspace = \"" + method + "\"\n"})
	return u
}

type reviewPage struct {
	Revision, Diff string
	Files          []struct{ Path, Status string }
	Next           *int `json:"next_offset"`
}

func read(t testing.TB, path string) string { return string(Must(os.ReadFile(path))(t)) }

func TestEightDelegatesEditOneRepository(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{"shared": "0\n1\n2\n3\n4\n5\n6\n"})
	h := newUser(t, obedient).with("DELEGATE_MAX_CONCURRENCY=8").serve()
	var ids [8]string
	var delegates sync.WaitGroup
	for i := range ids {
		delegates.Go(func() {
			// The last one edits the same line as the first.
			task := fmt.Sprintf("echo mine > file%d; sed -i 's/^%d$/by-%[1]d/' shared", i, i%7)
			ids[i] = sessionOf(h.call("delegate_agentic_task", args{"task": task, "working_dir": dir, "mode": "staged"}))
		})
	}
	delegates.Wait()
	Equal(t, Host(t, dir, "git", "status", "--short"), "")
	for i, id := range ids {
		page := decode[reviewPage](t, h.call("get_changes", args{"sessionId": id}))
		Equal(t, fmt.Sprint(page.Files, strings.Count(page.Diff, "by-")), fmt.Sprintf("[{file%d added} {shared modified}] 1", i))
		if i < 7 {
			delegates.Go(func() {
				Contains(t, h.call("apply_changes", args{"sessionId": id}), fmt.Sprintf(`"applied":["file%d","shared"]`, i))
			})
		}
	}
	delegates.Wait()
	h.fail("apply_changes", args{"sessionId": ids[7]}, "nothing was applied", "shared: the delegate's edits overlap")
	Equal(t, read(t, dir+"/shared"), "by-0\nby-1\nby-2\nby-3\nby-4\nby-5\nby-6\n")
	Equal(t, strings.Count(Host(t, dir, "git", "status", "--short"), "??"), 7)
	Equal(t, Host(t, dir, "git", "rev-list", "--count", "HEAD"), "1\n")
}

func TestStagedResultAndVerify(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Call("edit_file", `{"path":"check.sh","old_text":"exit 1","new_text":"echo failing; exit 3"}`),
		Call("write_file", `{"path":".envrc","content":"x"}`), Say("The tests pass.")))
	dir, h := Dir(t, Files{"check.sh": "exit 1\n"}), u.serve()
	answer := h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir, "mode": "staged", "verify": "sh check.sh", "repairs": 0})
	id := sessionOf(answer)
	Contains(t, answer, "The tests pass.\n\nStaged, not applied: 1 file changed, +1 -1, 1 withheld\n M check.sh (check: build script)\n!! .envrc (withheld: protected",
		"verify `sh check.sh`, run by Paddock: exit code 3\nfailing\n", "Next: review with get_changes, then apply_changes, for sessionId "+id)
	h.fail("apply_changes", args{"sessionId": id, "revision": "old"}, "stale")
	h.fail("apply_changes", args{"sessionId": id, "paths": []string{}}, "paths is empty")
	h.fail("get_changes", args{"sessionId": "nobody"}, `no session "nobody"`)
	h.fail("delegate_agentic_task", args{"task": "x", "working_dir": dir, "verify": "true"}, "read-only delegate makes none")

	readOnly := h.call("delegate_agentic_task", args{"task": "x", "working_dir": dir})
	Contains(t, u.model.Requests()[4].Last(), `there is no tool "edit_file"`)
	h.fail("get_changes", args{"sessionId": sessionOf(readOnly)}, "ran in mode read-only")
	Equal(t, read(t, dir+"/check.sh"), "exit 1\n")
}

func TestPagesAddUpToThePatch(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, nil)
	r := u.run("run", "--cd", dir, "--mode", "staged", "--json", `for i in $(seq 300); do echo $i > file$i; done; yes '"é	' | head -5000 > long; head -c 9000 /dev/urandom > blob; printf '\33[2J\n' > escape`)
	Contains(t, r.stdout, `"?? blob",`)
	id, h := sessionOf(r.stderr), u.serve()
	diff, files := "", 0
	for offset := new(0); offset != nil; {
		result := h.call("get_changes", args{"sessionId": id, "offset": *offset})
		Equal(t, len(result) <= 8000, true)
		page := decode[reviewPage](t, result)
		diff, files, offset = diff+page.Diff, files+len(page.Files), page.Next
	}
	Equal(t, files, 303)
	Equal(t, diff == u.ok("diff", id), true)

	terminal := exec.CommandContext(t.Context(), "script", "--quiet", "--command", Must(binary())(t)+" diff "+id+" escape blob", "/dev/null")
	terminal.Env = u.env
	shown := string(Must(terminal.Output())(t))
	Contains(t, shown, "\x1b[32m+\\x1b[2J\x1b[m")
	Lacks(t, shown, "literal")
}

func TestChangesSurviveAKilledServer(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, Bash("echo 'in mid-call' > f; sleep 600")), Dir(t, Files{"f": "f\n"})
	h := u.serve()
	u.busyWith(h, args{"task": "x", "working_dir": dir, "mode": "staged"})
	Contains(t, u.run("apply", "1").stderr, "running")
	Contains(t, u.run("rm", "--force", "1").stderr, "running")
	h.kill()
	Contains(t, u.ok("diff", "1"), "-f\n+in mid-call\n")
	sized := regexp.MustCompile(`\dk?B +x\n`)
	Equal(t, sized.MatchString(u.ok("ls")), true)
	Contains(t, u.run("ls", "-n", "0").stderr, "1 older session with unapplied changes")
	Contains(t, u.run("rm", "1").stderr, "not applied", "--force")
	u.ok("apply", "1")
	Equal(t, read(t, dir+"/f")+u.ok("apply", "1"), "in mid-call\nNothing is left to apply.\n")
	Equal(t, sized.MatchString(u.ok("ls")), false)
	u.ok("rm", "1")
	Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t))+len(u.leftovers()), 0)
}

func TestChangesSurviveTheDatabase(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, nil)
	Put(t, u.state, Files{"delegations.db": strings.Repeat("not a database", 100)})
	u.ok("apply", sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "echo kept > f").stderr))
	Equal(t, read(t, dir+"/f"), "kept\n")
}

func TestKilledApplyIsUndoneAtTheNextStart(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{"a": "a\n", "gone/f": "f\n", "b": "b\n"})
	id := sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "rm -r gone; echo x | tee -a a b; mkdir many; for i in $(seq 1500); do echo $i > many/$i; done").stderr)
	apply := u.command("apply", id)
	Check(t, apply.Start())
	Eventually(t, patience, "the apply is under way", func() bool { _, err := os.Stat(dir + "/many/1"); return err == nil })
	Check(t, apply.Process.Kill())
	Fails(t, apply.Wait(), "killed")
	Put(t, dir, Files{"b": "edited after the crash\n"})

	u.ok("ls")
	Equal(t, Host(t, dir, "git", "status", "--short", "--ignored"), " M b\n")
	u.ok("apply", id, "a", "gone", "many")
	Equal(t, len(Must(os.ReadDir(dir+"/many"))(t)), 1500)
}
