package e2e

import (
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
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

// solved returns the files of a task whose solution is that script.
func solved(script string) Files { return Files{"solution/solve.sh": "#!/bin/bash\n" + script + "\n"} }

func together(all ...Files) Files {
	merged := Files{}
	for _, files := range all {
		maps.Copy(merged, files)
	}
	return merged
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
	Contains(t, seen, `"Do a\n\nThe files`, `nobody\n/nonexistent given default`, "'/tests': No such file", "'/solution': No such file", "'/etc/x': Permission denied", "/etc/shadow: permission denied")
	Lacks(t, seen, "kept", "canary")
}

func TestEntryPointRunsAsTheImagesUser(t *testing.T) {
	t.Parallel()
	newUser(t, Echo).evaluate(suite(t, harborTask("a", "[agent]\nuser = 'root'\n[verifier]\nuser = 'root'\n[environment]\nhealthcheck = { command = 'test -s /tmp/who', interval_sec = 0.2, retries = 100 }",
		"grep -x nobody /tmp/who", Files{"environment/Dockerfile": "FROM " + Debian + "\nUSER nobody\nENTRYPOINT [\"sh\", \"-c\", \"id -un >/tmp/who\"]\n"})), "--agent", "nop").wants(t, 0, "p")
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
	refused.wants(t, 0, "fff")
	Contains(t, refused.Trials[0].Notes(), "--allow-host "+site.Listener.Addr().String())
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
