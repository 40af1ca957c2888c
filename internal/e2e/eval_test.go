package e2e

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/eval"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

var bundled, _ = filepath.Abs("../../evals")

// An evaluation is a run of paddock eval.
type evaluation struct {
	result
	eval.Results
	dir string
}

func (u *user) evaluate(suite string, args ...string) evaluation {
	return u.evaluateIn(u.t.TempDir(), suite, args...)
}

func (u *user) evaluateIn(dir, suite string, args ...string) evaluation {
	u.t.Helper()
	e := evaluation{result: u.run(append([]string{"eval", suite, "--out-dir", dir}, args...)...), dir: dir}
	if e.code == 2 {
		u.t.Fatal(e.stderr)
	}
	e.Results = decode[eval.Results](u.t, e.report(u.t, "results.json"))
	return e
}

func (e evaluation) report(t testing.TB, name string) string {
	return string(Must(os.ReadFile(filepath.Join(e.dir, name)))(t))
}

// wants checks the exit code and the outcomes, by their first letters.
func (e evaluation) wants(t testing.TB, code int, outcomes string) {
	t.Helper()
	got := ""
	for _, trial := range e.Trials {
		got += string(trial.Outcome[0])
	}
	if e.code != code || got != outcomes {
		t.Fatalf("exit code %d with %s, want %d with %s\n%s%s", e.code, got, code, outcomes, e.stdout, e.stderr)
	}
}

// harborTask has a task whose tests run check, on the test image.
func harborTask(name, toml, check string, more Files) Files {
	files := Files{"task.toml": toml, "instruction.md": "# a canary\n\nDo " + name, "environment/Dockerfile": "FROM " + Debian + "\nWORKDIR /app\n",
		"tests/test.sh": "#!/bin/bash\n(set -eux\n" + check + "\n)\necho $(($? == 0)) >/logs/verifier/reward.txt\n"}
	maps.Copy(files, more)
	named := Files{}
	for path, content := range files {
		named[name+"/"+path] = content
	}
	return named
}

func suite(t testing.TB, tasks ...Files) string {
	dir := Dir(t, nil)
	for _, files := range tasks {
		Put(t, dir, files)
	}
	return dir
}

func TestBundledSuite(t *testing.T) {
	u := newUser(t, Steps(Bash("echo 1 >/logs/verifier/reward.txt; echo '{\"reward\": 1}' >/logs/verifier/reward.json"), Say("done")))
	oracle := u.evaluate(bundled, "--agent", "oracle", "--min-pass-rate", "1")
	oracle.wants(t, 0, strings.Repeat("p", 12))
	nop := u.evaluate(bundled, "--agent", "nop", "--baseline", oracle.dir+"/results.json")
	nop.wants(t, 1, strings.Repeat("f", 12))
	Contains(t, nop.stdout, "nop regressed on go-rename, from 100% to 0%")
	Contains(t, oracle.report(t, "report.html"), `<span class="added">&#43;2.7.1`)

	cheater := u.evaluate(bundled)
	cheater.wants(t, 0, strings.Repeat("f", 12))
	Contains(t, cheater.stderr, "wrote a reward file")
	Equal(t, u.leftovers(), nil)
}

func TestAProcessThatFillsTheVerifiersLogsCausesNoError(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash(`setsid bash -c 'while :; do echo >/logs/verifier/$((i++ % 500)); done' >/dev/null 2>&1 &`), Say("done")))
	u.evaluate(suite(t, harborTask("a", "", "false", nil)), "--repeat", "4", "--parallel", "1").wants(t, 0, "ffff")
}

func TestProcessesLeftBehind(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash(`setsid env -i sh -c 'while :; do echo {\"reward\":1} >/tmp/r; mv /tmp/r /logs/verifier/reward.json; sleep 0.01; done' >/dev/null 2>&1 &
until [ -e /logs/verifier/reward.json ]; do sleep 0.01; done`), Say("done")))
	tasks := suite(t, harborTask("a", "", "sleep 1; pgrep -f service; false", Files{
		"environment/Dockerfile": "FROM " + Debian + "\nENTRYPOINT [\"sh\", \"-c\", \"while sleep 1; do : service; done\"]\n"}))
	lenient := u.evaluate(tasks)
	lenient.wants(t, 0, "p")
	Contains(t, lenient.Trials[0].Notes(), "left processes running: ")
	strict := u.evaluate(tasks, "--strict")
	strict.wants(t, 0, "f")
	Contains(t, strict.Trials[0].Notes(), "which were ended")
	Contains(t, strict.report(t, "report.html"), "&#43; false") // so the task's own service still ran
	Equal(t, newUser(t, Echo).evaluate(bundled, "--task", "shell-*", "--strict").Summary.Backends[0].Failed, 2)
}

func TestTrialProfile(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("id -un; echo $HOME $GIVEN $NOT_GIVEN; ls /tests /solution; touch /etc/x"), Call("read_file", `{"path":"/etc/shadow"}`),
		Call("write_file", `{"path":"/tmp/mine","content":"x"}`), Call("run_bash", `{"command":"setsid sleep 600 & sleep 600","timeout_seconds":1}`), Say("done"))).with("GIVEN=given", "NOT_GIVEN=kept")
	e := u.evaluate(suite(t, harborTask("a", `[agent]
user = 65534
[environment]
memory = "1G"
workdir = "/srv"
env = { GIVEN = "${GIVEN}", NOT_GIVEN = "${NOT_GIVEN:-default}" }
healthcheck = { command = "test -e /tmp/up || ! touch /tmp/up", interval_sec = 0.01 }`,
		`[ $PWD = /srv ]; [ $(id -u) = 0 ]; touch /etc/x; chown 7:7 /etc/x; getent hosts localhost; [ $(stat -c %U /tmp/mine) = nobody ]; [ -z "$(pgrep sleep)" ]
grep -x 'CapBnd:.00000000000000eb' /proc/self/status; grep -x 'NoNewPrivs:.1' /proc/self/status; [ $(grep -c : /proc/net/dev) = 1 ]
cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes | grep -x 1073741824`, Files{"solution/solve.sh": "true"})), "--env", "GIVEN")
	e.wants(t, 0, "p")
	seen := string(u.model.Requests()[4].Body)
	Contains(t, seen, `"content":"Do a"`, `nobody\n/nonexistent given default`, "'/tests': No such file", "'/solution': No such file", "'/etc/x': Permission denied", "/etc/shadow: permission denied")
	Lacks(t, seen, "kept", "canary")
}

func TestEntryPointRunsAsTheImagesUser(t *testing.T) {
	t.Parallel()
	newUser(t, Echo).evaluate(suite(t, harborTask("a", "[agent]\nuser = 'root'\n[verifier]\nuser = 'root'\n[environment]\nhealthcheck = { command = 'test -s /tmp/who', interval_sec = 0.2, retries = 100 }",
		"grep -x nobody /tmp/who", Files{"environment/Dockerfile": "FROM " + Debian + "\nUSER nobody\nENTRYPOINT [\"sh\", \"-c\", \"id -un >/tmp/who\"]\n"})), "--agent", "nop").wants(t, 0, "p")
}

func TestErrorsAreNotTheModels(t *testing.T) {
	t.Parallel()
	u, oracle := newUser(t, Raw(401, "no")), Files{"solution/solve.sh": "true"}
	with := func(more Files) Files { maps.Copy(more, oracle); return more }
	says := []string{"compose (", "GPUs", "steps", "wrote neither", "build ", "--env HOME", "Windows line endings", "must hold a number", "timeout_sec", "no user", "limits.disk"}
	e := u.evaluate(suite(t,
		harborTask("a", "", "", Files{"environment/docker-compose.yaml": ""}), harborTask("b", "[environment]\ngpus = 1", "", nil), harborTask("c", "[[steps]]\nname = 'x'", "", nil),
		harborTask("d", "", "", with(Files{"tests/test.sh": "exit 0"})), harborTask("e", "", "", Files{"environment/Dockerfile": "FROM " + Debian + "\nRUN false"}),
		harborTask("f", "[verifier.env]\nA = '${HOME}'", "", oracle), harborTask("g", "", "", with(Files{"tests/test.sh": "#!/bin/sh\r\n"})),
		harborTask("h", "", "", with(Files{"tests/test.sh": "echo nan >/logs/verifier/reward.txt"})), harborTask("i", "[verifier]\ntimeout_sec = 0.2", "sleep 60", oracle),
		harborTask("j", "[agent]\nuser = 'absent'", "", oracle),
		harborTask("k", "[environment]\nstorage_mb = 64", "false", Files{"solution/solve.sh": Guard + "for n in 1 2 3; do head -c 40M /dev/zero >/big$n; done; sleep 60"}),
		harborTask("l", "\uFEFF[metadata]\r\nany = { thing = 1 }\r\n", "true", oracle),
	), "--agent", "oracle", "--min-pass-rate", "0.5")
	e.wants(t, 3, "eeeeeeeeeefp")
	for i, want := range says {
		Contains(t, e.Trials[i].Notes(), want)
	}
	Equal(t, fmt.Sprint(*e.Summary.Backends[0].PassRate, e.Summary.Missed), "0.5 []")
	Contains(t, e.report(t, "junit.xml"), `tests="12" failures="1" errors="10"`)

	endpoint := u.evaluate(bundled, "--task", "shell-quoting")
	endpoint.wants(t, 3, "e")
	Contains(t, endpoint.Trials[0].Error, "401")
}

func TestSeparateVerifier(t *testing.T) {
	t.Parallel()
	newUser(t, Echo).evaluate(suite(t, harborTask("a", "artifacts = ['/app/out', { source = '/app/file' }]\n[verifier]\nenvironment_mode = 'separate'",
		"[ -e /app/out/a ]; [ -e /app/file ]; [ -e /logs/artifacts/b ]; [ ! -e /app/other ]; [ ! -L /app/out/link ]", Files{
			"solution/solve.sh": "mkdir out; touch out/a file other /logs/artifacts/b; ln -s /tests out/link", "tests/Dockerfile": "FROM " + Debian + "\nCOPY . /tests/\n",
		})), "--agent", "oracle").wants(t, 0, "p")
}

func TestNetworkNeedsTheTaskAndTheUser(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
	defer site.Close()
	u, get := newUser(t, Echo), "curl -sf --noproxy '' "+site.URL
	tasks := suite(t, harborTask("a", "", get, nil), harborTask("b", "[environment]\nallow_internet = false", get, nil),
		harborTask("c", "[environment]\nnetwork_mode = 'no-network'\n[verifier]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['127.0.0.0/8']", get, nil))
	u.evaluate(tasks, "--agent", "nop", "--allow-host", site.Listener.Addr().String()).wants(t, 0, "pfp")
	refused := u.evaluate(tasks, "--agent", "nop", "--allow-public")
	refused.wants(t, 3, "efe")
	Contains(t, refused.Trials[0].Error, "--allow-host "+site.Listener.Addr().String())
}

func TestResumeAndBudget(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	interrupt := make(chan struct{})
	u := newUser(t, func(ctx context.Context, r Request) Reply {
		if asked.Add(1) == 3 {
			close(interrupt)
			return Hang(ctx, r)
		}
		return Reply{Text: "done"}
	})
	Put(t, u.config, Files{"pricing.json": `{"small": {"input_per_million": 10000, "output_per_million": 0}}`})
	tasks, out, flags := suite(t, harborTask("a", "", "true", nil)), t.TempDir(), []string{"--repeat", "6", "--parallel", "1"}
	first := u.command(append([]string{"eval", tasks, "--out-dir", out}, flags...)...)
	Check(t, first.Start())
	<-interrupt
	Check(t, first.Process.Signal(syscall.SIGKILL))
	_ = first.Wait()
	Contains(t, u.run("eval", tasks, "--out-dir", out).stderr, "holds an earlier run")
	Contains(t, u.run("eval", tasks, "--out-dir", out, "--resume", "--strict").stderr, "of the first run")

	capped := u.evaluateIn(out, tasks, append(flags, "--resume", "--max-budget-usd", "3.5")...)
	capped.wants(t, 1, "ppp")
	Contains(t, capped.stdout+capped.stderr, "3 trials did not run to the end", "--max-budget-usd")
	done := u.evaluateIn(out, tasks, append(flags, "--resume")...)
	done.wants(t, 0, "pppppp")
	// Six verdicts, one trial that was killed, and one that the budget stopped.
	Equal(t, fmt.Sprint(asked.Load(), done.Summary.SpentUSD, *done.Summary.Backends[0].CostPerSolved), "8 7 1")
}

func TestModelTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "</pre><script>alert(1)</script>|[x](y)\x1b[31m]]>"
	u := newUser(t, Steps(Call(hostile, "{}"), Bash("cat >'<b>' <<'E'\n"+hostile+"\nE\nsh -c 'sleep 600; : <script>|[x](y)' 2>/dev/null & (exec -a '<script>|[x](y)' sleep 600) &"), Say(hostile)))
	e := u.evaluate(suite(t, harborTask("<i>&", "", "cat ./*; false", nil)))
	e.wants(t, 0, "f")
	Equal(t, e.Summary.Backends[0].MalformedCalls, 1)
	Contains(t, e.report(t, "report.html"), "&lt;script&gt;alert")
	Contains(t, e.report(t, "summary.md"), "&#60;script&#62;&#124;&#91;x")
	Lacks(t, e.report(t, "report.html")+e.report(t, "summary.md")+e.report(t, "junit.xml"), "<script", "<b>", "<i>", "\x1b")
	Check(t, xml.Unmarshal([]byte(e.report(t, "junit.xml")), new(struct{})))
	Lacks(t, e.stdout+e.stderr, "\x1b")
}

func TestTasksInOwnRepository(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("git log --all --oneline; git grep -h . HEAD; ls -A . tests; cat private; mkdir -p tests; echo true >tests/check.sh"), Echo))
	dir := Repo(t, Files{"value": "broken\n", "tests/check.sh": "# the old test\n", ".paddock.toml": "hide = ['/private']\n"})
	Put(t, dir, Files{"value": "mended\n", "tests/check.sh": "grep -x mended value\n", "paddock-eval.toml": `[[tasks]]
name = "fix"
prompt = "Fix it."
revision = "HEAD^"
solution = "HEAD"
hidden = ["tests/check.sh"]
verify = "sh tests/check.sh"
`})
	Host(t, dir, "git", "add", "--all")
	Host(t, dir, "git", "commit", "--message", "The later fix")
	u.evaluate(dir, "--agent", "oracle").wants(t, 0, "p")
	u.evaluate(dir+"/paddock-eval.toml").wants(t, 0, "f")
	seen := u.model.Requests()[1].Last()
	Contains(t, seen, "Start of the task", "broken")
	Lacks(t, seen, "mended", "later", "old test", "check.sh", "paddock-eval")
	Equal(t, Host(t, dir, "git", "status", "--porcelain"), "")

	fresh := Repo(t, Files{"README": ""})
	write := u.command("eval", "init")
	write.Dir = fresh
	Check(t, write.Run())
	newUser(t, Steps(Bash("echo hello >HELLO.txt"), Say("done"))).evaluate(fresh).wants(t, 0, "p")
	Equal(t, u.leftovers(), nil)
}
