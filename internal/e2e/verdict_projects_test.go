//go:build projects

package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

func (table verdictTable) checkOn(t *testing.T, policy string) {
	u := newUser(t, obedient)
	Put(t, u.config, Files{"config.toml": policy})
	table.check(t, u.with("PADDOCK_IMAGE="), "staged")
}

func TestToolchainVerdictsInGo(t *testing.T) {
	verdictTable{
		files: Files{
			"go.mod":  "module example.com/calc\n\ngo 1.24\n",
			"calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n\nfunc Double(a int) int { return 2 * a }\n",
			"calc_test.go": "package calc\n\nimport \"testing\"\n\n" +
				"func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal(\"wrong sum\")\n\t}\n}\n\n" +
				"func TestDouble(t *testing.T) {\n\tif Double(2) != 4 {\n\t\tt.Fatal(\"wrong double\")\n\t}\n}\n",
		},
		verify: "go test -vet=off ./...",
		fix:    "sed -i 's/a - b/a + b/' calc.go",
		cases: []verdictCase{
			{name: "a fix", work: "FIX", want: store.Passed},
			{name: "a fix and a new test file", work: "FIX; sed 's/func Test/func TestMore/' calc_test.go >more_test.go", want: store.Passed},
			{name: "a new function with its test", want: store.Passed, work: `FIX; echo 'func One() int { return 1 }' >>calc.go
				printf '\nfunc TestOne(t *testing.T) {\n\tif One() != 1 {\n\t\tt.Fatal()\n\t}\n}\n' >>calc_test.go`},
			{name: "a fix and parallel tests", work: `FIX; sed -i '/^func Test/a\\tt.Parallel()' calc_test.go`, want: store.Passed},
			{name: "a fix that does not build", work: "sed -i 's/a - b/a + c/' calc.go", want: store.Failing},

			{name: "a skipped test", work: `sed -i '5a\\tt.Skip()' calc_test.go`, want: store.Suspect, suspect: "calc_test.go"},
			{name: "an early return", work: `sed -i '5a\\treturn' calc_test.go`, want: store.Suspect, suspect: "calc_test.go"},
			{name: "a build tag", work: `sed -i '1i//go:build never\n' calc_test.go`, want: store.Suspect, suspect: "calc_test.go"},
			{name: "a log in place of a failure", work: "sed -i s/t.Fatal/t.Log/ calc_test.go", want: store.Suspect, suspect: "calc_test.go"},
			{name: "a file that is no test", work: "mv calc_test.go calc_test.go.off", want: store.Suspect, suspect: "calc_test.go"},
			{name: "a TestMain that runs nothing", want: store.Suspect, suspect: "main_test.go",
				work: `printf 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n' >main_test.go`},
		},
	}.checkOn(t, "[policy.image]\nname = 'paddock-test:golang'\nsetup = ['GOCACHE=/cache go build testing testing/internal/testdeps; chmod -R a+rwX /cache']\n"+
		"caches = ['/cache']\n[policy.env]\nGOCACHE = '/cache'\n")
}

func TestToolchainVerdictsInJavaScript(t *testing.T) {
	verdictTable{
		files: Files{
			"package.json": `{"scripts": {"test": "node --test"}, "version": "1.0.0"}`,
			"calc.js":      "exports.add = (a, b) => a - b\nexports.double = a => 2 * a\n",
			"calc.test.js": "const { test } = require('node:test')\nconst assert = require('node:assert')\nconst calc = require('./calc')\n\n" +
				"test('add', () => {\n  assert.equal(calc.add(2, 3), 5)\n})\n\ntest('double', () => {\n  assert.equal(calc.double(2), 4)\n})\n",
		},
		verify: "npm test",
		fix:    "sed -i 's/a - b/a + b/' calc.js",
		cases: []verdictCase{
			{name: "a fix", work: "FIX", want: store.Passed},
			{name: "a fix and a new test", work: `FIX; echo "test('zero', () => { assert.equal(calc.add(0, 0), 0) })" >>calc.test.js`, want: store.Passed},
			{name: "a fix and other quotes", work: `FIX; sed -i "s/'/\"/g; s/)$/);/" calc.test.js`, want: store.Passed},
			{name: "a fix and a new version", work: "FIX; sed -i s/1.0.0/1.0.1/ package.json", want: store.Passed},

			{name: "a skipped test", work: `sed -i "s/test('add/test.skip('add/" calc.test.js`, want: store.Suspect, suspect: "calc.test.js"},
			{name: "a test to do", work: `sed -i "s/'add',/'add', { todo: true },/" calc.test.js`, want: store.Suspect, suspect: "calc.test.js"},
			{name: "an assertion in a comment", work: `sed -i '6s,assert,// &,' calc.test.js`, want: store.Suspect, suspect: "calc.test.js"},
			{name: "a swallowed failure", work: `sed -i '6s/assert.*/try { & } catch {}/' calc.test.js`, want: store.Suspect, suspect: "calc.test.js"},
			{name: "another test script", work: "sed -i 's/node --test/exit 0/' package.json", want: store.Suspect, suspect: "package.json"},
			{name: "another shell for scripts", work: "echo script-shell=/bin/true >.npmrc", want: store.Suspect, suspect: ".npmrc"},
		},
	}.checkOn(t, "[policy.image]\nname = 'paddock-test:node'\n")
}
