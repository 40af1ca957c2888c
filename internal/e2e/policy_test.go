package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestTrust(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{".paddock.toml": "hide = ['private']\nlimits.pids = 100\n", "private": "secret"})
	h, call := u.serve(), args{"task": "cat private; echo $GREETING", "working_dir": dir}
	Lacks(t, h.call("delegate_agentic_task", call), "secret")

	Put(t, dir, Files{".paddock.toml": "env.GREETING = 'hello'\n"})
	h.fail("delegate_agentic_task", call, "widens the sandbox (env)", "paddock policy trust --cd '"+dir+"'")
	Contains(t, u.ok("policy", "show", "--cd", dir), `env = {GREETING = "hello"}`, dir+"/.paddock.toml:1", "# default")
	u.ok("policy", "check", "--cd", dir)
	Contains(t, u.pipe("y\n", "policy", "trust", "--cd", dir).stderr, `line 1: env = {GREETING = "hello"}`, "nothing was trusted", "--yes")
	u.ok("policy", "trust", "--yes", "--cd", dir)
	Put(t, dir, Files{".paddock.toml": "# narrower, so still trusted\ntools = ['bash']\nenv.GREETING = 'hello'\n"})
	Contains(t, h.call("delegate_agentic_task", call), "hello")
	Equal(t, len(u.model.Requests()[2].Tools), 1)

	h.fail("delegate_agentic_task", args{"task": "x", "working_dir": Dir(t, Files{".paddock.toml": read(t, dir+"/.paddock.toml")})}, "policy trust")
	Put(t, dir, Files{".paddock.toml": "env.GREETING = 'changed'\n"})
	h.fail("delegate_agentic_task", call, "policy trust")
	Put(t, dir, Files{".paddock.toml": "\nhid = []"})
	Equal(t, u.run("policy", "check", "--cd", dir), result{"", "Error: " + dir + `/.paddock.toml: line 2: unknown key "hid"; the nearest is "hide"` + "\n", 1})
	Contains(t, u.ok("policy", "schema"), `"max_cost_usd"`)
}

func TestUsersSettingsCapACall(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, Bash("date +%N")), Dir(t, nil)
	Put(t, u.config, Files{"config.toml": "roots = ['" + dir + "']\n[policy.limits]\nmax_iterations = 3\ntimeout = '1m'\n"})
	h := u.serve()
	call := func(key string, value any) args { return args{"task": "x", "working_dir": dir, key: value} }
	h.fail("delegate_agentic_task", call("mode", nil), "max_iterations (3)")
	h.fail("delegate_agentic_task", call("max_iterations", 4), "above the policy's limits.max_iterations, 3")
	h.fail("delegate_agentic_task", call("timeout_seconds", 61), "limits.timeout, 1m0s")
	h.fail("delegate_agentic_task", call("working_dir", Dir(t, nil)), "outside the roots")
	h.fail("delegate_agentic_task", call("max_cost_usd", 1), `cost of model "small" is unknown`)
	Put(t, u.config, Files{"pricing.json": `{"small": {"input_per_million": 1000, "output_per_million": 0}}`})
	h.fail("delegate_agentic_task", call("max_cost_usd", 0.15), "stopped at max_cost_usd ($0.15)", "($0.200000)")
}

func TestReadWriteAndNetworkAreReported(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("page")) }))
	defer site.Close()
	u, dir := newUser(t, Steps(Call("fetch_content", `{"url":"`+site.URL+`"}`), Bash("curl -s "+site.URL+" > got; curl -s http://example.com >/dev/null"), Say("done"))), Dir(t, nil)
	Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-write'\nverify = 'cat got'\nnetwork.allow = ['" + site.Listener.Addr().String() + "']"})
	answer := u.serve().call("delegate_agentic_task", args{"task": "x", "working_dir": dir, "mode": "read-write"})
	Contains(t, answer, "Written to the project: 1 file changed\n?? got", "exit code 0\npage", `[notice: Network access was refused: the policy does not allow example.com`)
	Equal(t, read(t, dir+"/got")+u.model.Requests()[1].Last(), "pagepage")
	logs := u.ok("logs", "1")
	Equal(t, strings.Count(logs, "network: allowed "+site.Listener.Addr().String()), 2)
	Contains(t, logs, "network: the policy does not allow example.com")
	Equal(t, u.ok("undo", "1"), "undone got\n")
	Equal(t, Host(t, dir, "ls"), "")
}

func TestAFollowUpWritesNothingThatWasUndoneAfterAKill(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("echo bad >> f"), Bash("echo worse >> f; rm g; sleep 600"), Bash("true"), Say("done")))
	Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-write'\n"})
	dir := Dir(t, Files{"f": "f\n", "g": "g\n"})
	h := u.serve()
	h.call("spawn", args{"id": "s", "prompt": "x", "cwd": dir, "mode": "read-write"})
	u.untilSleeping()
	h.kill()
	u.ok("undo", "s")
	Contains(t, u.ok("diff", "s"), "+bad\n+worse\n")
	u.ok("run", "--session", "s", "go on")
	Equal(t, Host(t, dir, "cat", "f", "g"), "f\ng\n")
	u.ok("rm", "s")
}

func TestProjectImage(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{
		"Dockerfile": "FROM " + freshImage(t) + "\nCOPY . /context\n", "deps/list": "one\n", "deps/hidden.txt": "", "other": "",
		".paddock.toml": "hide = ['hidden.txt']\n[image]\ndockerfile = 'Dockerfile'\ninputs = ['deps']\nsetup = [\"\"\"\necho \"$WORD\" > /installed\ncat deps/list >> /installed\"\"\"]\n[env]\nWORD = 'it is \"$set\"'",
	})
	Put(t, dir, Files{"deps/.env": "secret"})
	Check(t, os.Symlink(".env", dir+"/deps/link"))
	u.ok("policy", "trust", "--yes", "--cd", dir)
	show := []string{"exec", "--cd", dir, "--", "sh", "-c", "cat /installed; find /context /.paddock/setup ! -type d ! -name .paddock.Dockerfile"}
	first := u.run(show...)
	Equal(t, first.stdout, "it is \"$set\"\none\n/context/deps/list\n/.paddock/setup/deps/list\n")
	Contains(t, first.stderr, "Building the project's image", "Running image.setup")
	Put(t, dir, Files{"other": "not an input"})
	Equal(t, u.run(show...), result{first.stdout, "", 0})

	Put(t, dir, Files{"deps/list": "the user's\n"})
	Contains(t, u.ok(show...), "the user's")
	u.ok("apply", sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "echo planted > deps/list").stderr))
	kept := u.run(show...)
	Contains(t, kept.stdout, "the user's")
	Contains(t, kept.stderr, "the image is built from deps/list, which has changed", "paddock policy trust")
	Contains(t, u.run("policy", "trust", "--yes", "--cd", dir).stderr, "A delegate changed")
	Contains(t, u.ok(show...), "planted")

	Put(t, dir, Files{"Dockerfile": read(t, dir+"/Dockerfile") + "RUN echo the reason; false\n"})
	Contains(t, u.run(show...).stderr, "(image.dockerfile")
	u.ok("policy", "trust", "--yes", "--cd", dir)
	Contains(t, u.run(show...).stderr, "Error: build the project's image", "\n  the reason")
}

func TestDoctorChecksTheBoundary(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo).with("PADDOCK_IMAGE=" + NoShell)
	Contains(t, u.ok("doctor", "--boundary"), "ok      staged", "checks passed.")

	Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-only'\nunhide = ['.netrc']"})
	r := u.run("doctor", "--boundary", "--json")
	var failed []string
	for _, v := range decode[[]struct {
		Check  string
		Passed bool
	}](t, r.stdout) {
		if !v.Passed {
			failed = append(failed, v.Check)
		}
	}
	Equal(t, r.code, 1)
	Equal(t, failed, []string{"read .netrc", "find a secret with grep"})
}
