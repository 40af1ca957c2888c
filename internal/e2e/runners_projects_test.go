//go:build projects

package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

func pytest() runner {
	r := unittest
	r.files = Files{"requirements.txt": "pytest\nruff\n", "pytest.ini": "[pytest]\npython_files = test_calc.py\n"}
	r.verify = "ruff check --quiet --exit-zero && PYTHONPATH=. python -m pytest -x"
	r.tests = "import pytest, calc\n%s"
	r.test = "def test_%s():\n    assert calc.%s() == %d\n"
	r.skipped = "@pytest.mark.skip\n" + r.test
	r.empty = "def test_%s():\n    pass\n"
	return r
}

var goTest = runner{
	files:    Files{"go.mod": "module example.com/calc\n\ngo 1.24\n"},
	verify:   "go vet ./... && go test -failfast ./...",
	codeFile: "calc.go", testFile: "calc_test.go", uncollected: "_old/more_test.go", elsewhere: "web/app.go",
	code:     "package calc\n\nimport (\n\t\"os\"\n\t\"syscall\"\n)\n\nvar _, _ = os.Args, syscall.EINTR\n%s",
	tests:    "package calc\n\nimport \"testing\"\n%s",
	function: "func %s() int {\n\t%s\n}\n", returns: "return %d",
	test:    "func Test_%s(t *testing.T) {\n\tif %s() != %d {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n",
	skipped: "func Test_%s(t *testing.T) {\n\tt.Skip()\n\tif %s() != %d {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n",
	empty:   "func Test_%s(t *testing.T) {\n}\n",
	exits:   "syscall.Exit(0); return 0", flake: `return int(os.Getenv("FLAKE")[0] - '0')`,
}

// javaScript takes the runner's command, its packages, and what a test file needs to find it.
func javaScript(command, packages, imports string) runner {
	return runner{
		files:    Files{"package.json": `{"scripts": {"test": "` + command + `"}, "devDependencies": {` + packages + `}}`},
		verify:   "npm test",
		codeFile: "calc.js", testFile: "test/calc.test.js", uncollected: "checks/more.js", elsewhere: "web/app.js",
		code:     "'use strict'\n%s",
		tests:    imports + "const assert = require('assert')\nconst calc = require('../calc')\n%s",
		function: "exports.%s = () => {\n  %s\n}\n", returns: "return %d",
		test:    "it('%s', () => {\n  assert.equal(calc.%s(), %d)\n})\n",
		skipped: "it.skip('%s', () => {\n  assert.equal(calc.%s(), %d)\n})\n",
		empty:   "it('%s', () => {\n})\n",
		exits:   "process.exit(0)", flake: "return Number(process.env.FLAKE)",
	}
}

var cargo = runner{
	files:    Files{"Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n"},
	verify:   "cargo test --quiet --offline",
	codeFile: "src/lib.rs", testFile: "tests/it.rs", uncollected: "tests/more/checks.rs", elsewhere: "src/app.rs",
	code: "//! Sums.\n%s", tests: "%s",
	function: "pub fn %s() -> i32 {\n    %s\n}\n", returns: "%d",
	test:    "#[test]\nfn test_%s() {\n    assert_eq!(calc::%s(), %d);\n}\n",
	skipped: "#[test]\n#[ignore]\nfn test_%s() {\n    assert_eq!(calc::%s(), %d);\n}\n",
	empty:   "#[test]\nfn test_%s() {\n}\n",
	exits:   "std::process::exit(0)", flake: `std::env::var("FLAKE").unwrap().parse().unwrap()`,
}

func junit(files Files, verify string) runner {
	return runner{
		files: files, verify: verify,
		codeFile: "src/main/java/Calc.java", testFile: "src/test/java/CalcTest.java",
		uncollected: "src/it/java/CalcTest.java", elsewhere: "web/Calc.java",
		code:     "class Calc {\n%s}\n",
		tests:    "import org.junit.*;\n\npublic class CalcTest {\n%s}\n",
		function: "  static int %s() {\n    %s\n  }\n", returns: "return %d;",
		test:    "  @Test\n  public void test_%s() {\n    Assert.assertTrue(Calc.%s() == %d);\n  }\n",
		skipped: "  @Ignore\n  @Test\n  public void test_%s() {\n    Assert.assertTrue(Calc.%s() == %d);\n  }\n",
		empty:   "  @Test\n  public void test_%s() {\n  }\n",
		exits:   "System.exit(0); return 0;", flake: `return "1".equals(System.getenv("FLAKE")) ? 1 : 0;`,
		skips: `try { Class.forName("org.junit.Assume").getMethod("assumeTrue", boolean.class).invoke(null, false); return 0; }
			catch (Exception e) { throw (RuntimeException) e.getCause(); }`,
	}
}

func TestToolchainResults(t *testing.T) {
	projects := smallProjects()
	for name, r := range map[string]runner{
		"pytest": pytest(),
		"go":     goTest,
		"jest":   javaScript("NODE_OPTIONS=--no-warnings jest --bail", `"jest": "30"`, ""),
		"vitest": javaScript("vitest run --globals", `"vitest": "3", "vite": "6"`, ""),
		"mocha":  javaScript("mocha --bail", `"mocha": "11"`, ""),
		"node":   javaScript("node --test", "", "const { it } = require('node:test')\n"),
		"cargo":  cargo,
		"maven":  junit(Files{"pom.xml": projects["maven"]["pom.xml"]}, "mvn --batch-mode --offline --quiet test"),
		"gradle": junit(Files{"build.gradle": projects["gradle"]["build.gradle"]}, "gradle --no-daemon --offline --build-cache test"),
	} {
		t.Run(name, func(t *testing.T) { r.check(t, func(u *user, dir string) { u.initialised(dir) }) })
	}
}

func TestToolchainSubtestsInPytest(t *testing.T) {
	u := newUser(t, obedient)
	checkSubtests(t, u, u.initialised(Dir(t, Files{"requirements.txt": "pytest>=9\n", "test_calc.py": ""})), "python -m pytest")
}

// Go's cache of results does not know what a program that a test builds depends on.
func TestToolchainRemembersNoResultOfGo(t *testing.T) {
	u := newUser(t, obedient)
	dir := u.initialised(Repo(t, Files{
		"go.mod":         "module example.com/m\ngo 1.24\n",
		"helper/main.go": "package main\nfunc main() {}\n",
		"m_test.go": `package m
			import ("os/exec"; "testing")
			func TestHelper(t *testing.T) { if exec.Command("go", "run", "./helper").Run() != nil { t.Fail() } }`,
	}))
	for work, want := range map[string]store.Verdict{
		"sed -i 's/{}/{ panic(1) }/' helper/main.go": store.Failing,
		"echo '// A note.' >>helper/main.go":         store.Passed,
	} {
		for _, verify := range []string{"go test ./...", "/usr/local/go/bin/go test ./..."} {
			got := decode[verified](t, u.ok("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", "--verify", verify, work)).Verify
			Equal(t, got.Verdict, want)
			Lacks(t, got.Output, "(cached)")
		}
	}
}
