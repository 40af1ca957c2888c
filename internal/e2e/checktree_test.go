package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func unittestOf(module, check string) string {
	return "import unittest, " + module + "\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert " + check + "\n"
}

func TestACheckHasTheFilesThatTheDelegateHasGenerated(t *testing.T) {
	t.Parallel()
	project := Files{
		".gitignore": "gen/\n__pycache__\n", "schema": "1\n", "generate": `echo "SIZE = $(cat schema)" >gen/model.py`,
		"gen/model.py": "SIZE = 1\n", "test_model.py": unittestOf("gen.model", "gen.model.SIZE < 5"), "other.py": "",
	}
	for _, c := range []struct {
		method, mode string
		// calls is what the delegate runs, one after another.
		calls []string
		want  string
	}{
		{"overlay", "staged", []string{"echo 9 >schema; sh generate"}, "failed"},
		{"copy", "staged", []string{"echo 9 >schema; sh generate"}, "failed"},
		{"overlay", "read-write", []string{"echo 9 >schema; sh generate; python3 -m unittest"}, "failed breaks T::test_it"},
		{"mirror", "staged", []string{"echo 2 >schema", "sh generate", "echo >README.md"}, "passed 1 test unchanged; checked with the delegate's copy"},
		{"overlay", "staged", []string{"echo 2 >schema; sh generate", "echo 9 >schema"}, "schema changed after gen/model.py was last generated"},
		{"copy", "staged", []string{"echo 2 >schema; sh generate; sleep 0.1; echo 9 >schema"}, "schema changed after"},
		{"overlay", "staged", []string{"echo 9 >schema"}, "opened none of the changed files: schema"},
		{"overlay", "staged", []string{"echo 9 >schema; sed -i s/1/2/ gen/model.py"}, "gen/model.py, which was edited by hand"},
	} {
		var steps []Script
		for _, call := range c.calls {
			steps = append(steps, Bash(Guard+call))
		}
		u := newUser(t, Steps(append(steps, Say("done"))...)).staging(c.method)
		if c.mode == "read-write" {
			Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-write'\n"})
		}
		printed := u.ok("run", "--json", "--cd", Repo(t, project), "--mode", c.mode, "--repairs=0", "--verify=python3 -m unittest", "work")
		got := decode[verified](t, printed).Verify
		Contains(t, fmt.Sprint(got.Verdict, " ", got.Summary, " ", got.Reason), c.want)
	}
}

func TestAPolicysCommandRunsInThePolicysDirectory(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	dir := Repo(t, Files{
		".paddock.toml":     "verify = 'cd api && python3 -m unittest'\n",
		"web/.paddock.toml": "hide = ['notes']\n", "web/notes": "private\n",
		"api/test_api.py": unittestOf("os", "open('../web/page').read() == 'right\\n' and not os.path.exists('../web/notes')"),
		"web/page":        "wrong\n",
	})
	u.ok("policy", "trust", "--yes", "--cd", dir+"/web")
	decide := func(work string) store.Verification {
		return decode[verified](t, u.ok("run", "--json", "--cd", dir+"/web", "--mode=staged", work)).Verify
	}
	got := decide("echo right >page")
	Equal(t, fmt.Sprint(got.Verdict, got.Repairs, got.Tests.Fixed), "passed0 {1 [api/test_api.py::T::test_it]}")
	// The delegate hears that a test outside its directory fails, and nothing of that test's source.
	decide("echo other >page")
	Contains(t, bodies(u.model.Requests()), "FAILED api/test_api.py::T::test_it", "output is not shown")
	Lacks(t, bodies(u.model.Requests()), "os.path.exists")
	Put(t, dir, Files{"web/page": "right\n"})
	Contains(t, u.run("verify", "--cd", dir+"/web").stderr, "The tests passed", "1 test")
	got = decide("echo x >app.js")
	Equal(t, fmt.Sprint(got.Verdict, got.Files), "untested[web/app.js]")

	// No sandbox may have a directory outside the roots.
	Put(t, u.config, Files{"config.toml": fmt.Sprintf("roots = [%q]\n", dir+"/web")})
	got = decide("echo x >app.js")
	Contains(t, fmt.Sprint(got.Verdict, got.Reason), "not_run", "outside the roots")
}

func TestJUnitFilesAndKnownFailures(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	const suite = `case_of() { printf '<testcase classname="shop" name="%s">' $1; grep -qs ok $1 || printf '<failure message="no"/>'; echo '</testcase>'; }
		mkdir -p out; { echo '<testsuite>'; case_of cart; case_of pay; case_of mail; echo '</testsuite>'; } >out/new.xml; ! grep -q failure out/new.xml`
	const rules = "verify = 'sh suite'\nverify_reports = ['out/*.xml']\n"
	stale := `<testsuite><testcase classname="shop" name="old"><failure/></testcase></testsuite>`
	dir := Repo(t, Files{".paddock.toml": rules, "suite": suite, "cart": "ok", "pay": "ok", "out/old.xml": stale})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	ran := u.run("verify", "--cd", dir)
	Contains(t, fmt.Sprint(ran.code, ran.stderr), "1", "2 tests passed. These failed:\n  shop::mail\n", `known_failures = ["shop::mail"]`)

	// That needs no new trust.
	Put(t, dir, Files{".paddock.toml": rules + "known_failures = ['mail', 'gone']\n"})
	ran = u.run("verify", "--cd", dir)
	Contains(t, ran.stderr, "do not count: shop::mail", "name no test of this run: gone")
	Equal(t, ran.code, 0)

	Put(t, dir, Files{"pay": "no"})
	ran = u.run("run", "--cd", dir, "--mode=staged", "--require-verified", "echo ok >pay")
	Contains(t, ran.stderr, "verdict: passed: fixes pay, 1 other unchanged; known to fail: mail")
	Equal(t, ran.code, 0)
	Contains(t, u.ok("usage"), "Verdicts: 1 passed.")
}

func TestWorkThatStopsAtItsLimitSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	u := newUser(t, func(ctx context.Context, r Request) Reply {
		if strings.Contains(r.Last(), "budget is used up") {
			return Say("Half is done.")(ctx, r)
		}
		return Bash(Guard+fmt.Sprintf("echo %d >>half", len(r.Messages)))(ctx, r)
	})
	h := u.serve()
	said := h.fail("delegate_agentic_task", args{
		"task": "work", "working_dir": Dir(t, Files{"half": ""}), "mode": "staged", "verify": "cat half", "max_iterations": 3,
	})
	Contains(t, said, "Half is done.", "verdict: untested: the work is unfinished", "Next: follow_up")
	Lacks(t, said, "apply_changes")
	Contains(t, bodies(u.model.Requests()), "you have 2 turns left")
}

func TestAServiceThatDiesIsNotTheDelegatesFault(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	const server = `mkdir /data/cgi-bin; printf '#!/bin/sh\\nkillall httpd\\n' >/data/cgi-bin/die; chmod +x /data/cgi-bin/die; exec httpd -f -p 8080 -h /data`
	Put(t, u.config, Files{"config.toml": fmt.Sprintf("[policy.services.db]\nimage = %q\nport = 8080\ncommand = ['sh', '-c', \"%s\"]\n", Busybox, server)})
	const verify = "if cat change; then curl -s db:8080/cgi-bin/die; while curl -s --noproxy '*' db:8080; do sleep 0.1; done; sleep 0.5; exit 1; fi"
	ran := u.run("run", "--json", "--cd", Dir(t, nil), "--mode=staged", "--verify", verify, "echo x >change")
	got := decode[verified](t, ran.stdout).Verify
	Contains(t, fmt.Sprint(got.Verdict, " ", got.Repairs, " ", got.Reason), "not_run 0 service db has ended")
	Equal(t, strings.Count(ran.stderr, "Verifying once more"), 1)
}

// BenchmarkVerdict measures from the delegate's last word to the verdict on a fix with a new test, beside one run of the suite.
// That suite keeps one core busy for about two seconds.
func BenchmarkVerdict(b *testing.B) {
	suite := "import unittest, calc\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(2, 3) == 5\n"
	for i := range 200 {
		suite += fmt.Sprintf("    def test_%d(self):\n        assert sum(range(1_500_000))\n", i)
	}
	dir := Repo(b, Files{
		".gitignore": "__pycache__\n", ".paddock.toml": "verify = 'python3 -m unittest'\n",
		"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": suite,
	})
	const work = `sed -i 's/a - b/a + b/' calc.py; printf '    def test_zero(self):\n        assert calc.add(0, 1) == 1\n' >>test_calc.py`
	answering := make(chan struct{})
	u := newUser(b, Steps(Bash(Guard+work), func(ctx context.Context, r Request) Reply {
		answering <- struct{}{}
		return Say("done")(ctx, r)
	}))
	u.ok("policy", "trust", "--yes", "--cd", dir)
	h := u.serve()
	results := make(chan string)
	delegate := func() {
		go func() {
			results <- h.call("delegate_agentic_task", args{"task": "fix", "working_dir": dir, "mode": "staged"})
		}()
		<-answering
	}
	awaitVerdict := func() {
		Contains(b, <-results, "passed: fixes T::test_add, adds 1 test that fails without it, 200 others")
	}
	// A real delegate's work takes longer than the baseline, which is remembered from here on.
	delegate()
	awaitVerdict()
	var suiteTimes []float64
	runSuite := func() {
		printed := u.run("exec", "--cd", dir, "--", "bash", "-c", "TIMEFORMAT=took:%R; time python3 -m unittest").stderr
		_, seconds, _ := strings.Cut(printed, "took:")
		suiteTimes = append(suiteTimes, 1000*Must(strconv.ParseFloat(strings.Fields(seconds)[0], 64))(b))
	}
	times := Medians(b, 1, "- verdict - - -", delegate, awaitVerdict, u.settle, runSuite, u.settle)
	slices.Sort(suiteTimes)
	suiteTime := suiteTimes[len(suiteTimes)/2]
	b.ReportMetric(suiteTime, "suite-ms")
	b.ReportMetric(times[1]/suiteTime, "x-suite")
	b.ReportMetric(times[1]/(1.3*suiteTime+1000), "x-target")
}
