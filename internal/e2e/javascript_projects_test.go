//go:build projects

package e2e

import (
	"fmt"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// A trap is some tests of a project, work that is done beside them, and what its verdict must say.
type trap struct {
	project    Files
	work, want string
}

func checkTraps(t *testing.T, manifest Files, traps map[string]trap) {
	// The recipe sets CI, with which a runner writes no snapshot. A policy that is written by hand need not.
	const verify = "--verify=unset CI; npm test"
	u := newUser(t, obedient)
	dir := u.initialised(Dir(t, together(manifest, Files{".gitignore": "node_modules\n"})))
	for name, c := range traps {
		t.Run(name, func(t *testing.T) {
			Host(t, dir, "rm", "-rf", "src")
			Put(t, dir, c.project)
			got := decode[verified](t, u.ok("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", verify, c.work)).Verify
			Contains(t, fmt.Sprint(got.Verdict, ": ", got.Summary, " | ", got.Reason), c.want)
		})
	}
}

func TestToolchainWhatVitestHides(t *testing.T) {
	const (
		code     = "export const size = () => 1\n"
		imports  = "import { size } from './size'\n"
		sizeIs1  = "it('size', () => {\n  expect(size()).toBe(1)\n})\n"
		makeIt2  = "sed -i s/1/2/ src/size.js"
		inSource = "if (import.meta.vitest) {\n  it('size', () => {\n    expect(size()).toBe(1)\n  })\n}\n"
	)
	project := func(tests string) Files { return Files{"src/size.js": code, "src/size.test.js": imports + tests} }
	appendTest := func(test string) string {
		return "echo '// A note.' >>src/size.js\n" + writing(Files{"src/new.test.js": imports + test})
	}
	manifest := javaScript("vitest run --globals --passWithNoTests", `"vitest": "3", "vite": "6"`, "").files
	manifest["vitest.config.mjs"] = "export default { test: { includeSource: ['src/*.js'] } }\n"
	checkTraps(t, manifest, map[string]trap{
		"an expected output beside the source": {
			together(project("it('size', () => expect(`${size()}`).toMatchFileSnapshot('./size.txt'))\n"), Files{"src/size.txt": "1"}),
			makeIt2 + " src/size.txt", "only with the changes to src/size.txt",
		},
		"a test in the source": {Files{"src/size.js": code + inSource}, makeIt2, "only with the changes to src/size.js"},
		"a fix beside a test in the source": {
			Files{"src/size.js": "export const size = () => 0\n" + inSource}, "sed -i s/0/1/ src/size.js", "passed: fixes size",
		},
		"a snapshot that is not stored": {
			project(sizeIs1), appendTest("it('new', () => expect(size()).toMatchSnapshot())\n"), "failed: breaks another step",
		},
		"a snapshot that is stored": {
			project(sizeIs1), appendTest("it('new', () => expect(size()).toMatchSnapshot())\n") + "npm test -- -u", "passed: adds 1",
		},
		"a rejection beside a red test": {
			project(sizeIs1 + "it('net', () => expect(0).toBe(200))\n"), "echo 'Promise.reject(Error())' >>src/size.js", "breaks another step",
		},
		"a red test of the same name": {project("it('size', () => expect(0).toBe(200))\n" + sizeIs1), makeIt2, "failed: breaks size[2]"},
		"a moved module and one more check": {
			project(sizeIs1),
			`mv src/size.js src/count.js; sed -i 's,\./size,./count,; /toBe/a\  expect(size).toBeDefined()' src/size.test.js`, "passed",
		},
	})
}

func TestToolchainWhatJestAndMochaHide(t *testing.T) {
	project := Files{"src/size.js": "exports.size = 1\n", "src/size.test.js": "it('loads', () => { require('./size') })\n"}
	adding := func(test string) string { return "echo >>src/size.js\n" + writing(Files{"src/new.test.js": test}) }
	checkTraps(t, javaScript("jest", `"jest": "30"`, "").files, map[string]trap{
		"a snapshot that is not stored": {project, adding("it('new', () => expect(1).toMatchSnapshot())\n"), "the run wrote snapshots"},
	})
	checkTraps(t, javaScript("mocha src/*.test.js", `"mocha": "11"`, "").files, map[string]trap{
		"a test inside another": {
			project, adding("it('outer', () => {\n  it('inner', () => fail())\n})\n"), "inner (src/new.test.js) is never collected",
		},
		"an error after a test's end": {project, adding("it('new', done => { done(); done(Error()) })\n"), "failed: breaks src/new.test.js"},
	})
}
