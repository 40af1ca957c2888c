//go:build linux

package testrun

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// TestMain lets the test program serve as the wrapper.
func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == "wrap" {
		code, err := Wrap(os.Args[2], os.Args[3], os.Args[4:])
		if err != nil {
			panic(err)
		}
		os.Exit(code)
	}
	Main(m)
}

func describe(events []wire.TestEvent) (lines []string) {
	for _, event := range events {
		if test := event.Test; test != nil {
			lines = append(lines, fmt.Sprintf("%s %s::%s", test.Status, test.Suite, test.Name))
		} else {
			lines = append(lines, strings.Trim(string(jsonx.Raw(event)), "{}"))
		}
	}
	slices.Sort(lines)
	return lines
}

// run returns a script's output, with its exit code if that is not 0, and the run's events.
func run(t *testing.T, dir, script string, request wire.Tests) (output string, _ []string) {
	r := Must(Begin(filepath.Join(t.TempDir(), "tests"), dir, Must(os.Executable())(t), request))(t)
	command := exec.CommandContext(t.Context(), "sh", "-c", script)
	command.Dir, command.Env = dir, append(os.Environ(), r.Env()...)
	printed, err := command.CombinedOutput()
	var encoded bytes.Buffer
	Check(t, r.End(&encoded))
	var events []wire.TestEvent
	for line := range bytes.Lines(encoded.Bytes()) {
		var event wire.TestEvent
		Check(t, json.Unmarshal(line, &event))
		events = append(events, event)
	}
	return fmt.Sprint(string(printed), err), describe(events)
}

func TestGo(t *testing.T) {
	const head = "package m\nimport \"testing\"\n"
	dir := Dir(t, Files{
		"go.mod": "module m\ngo 1.24\n", "m.go": "package m\n", "cmd/main.go": "package main\nfunc main() {}\n",
		"m_test.go": head + `func TestA(t *testing.T) { t.Run("x y", func(t *testing.T) { t.Fatal("wrong") }) }
			func TestB(t *testing.T) { t.Log("quiet") }`,
		"crash/c_test.go": head + "func TestC(t *testing.T) { panic(1) }\nfunc TestD(t *testing.T) {}",
		"bad/b_test.go":   head + "func TestE(t *testing.T) { missing() }",
	})
	output, events := run(t, dir, "go test -vet off -failfast ./... && echo next", wire.Tests{Watch: []wire.Path{"m.go", "cmd/main.go", "gone"}})
	Contains(t, output, "wrong\n", "--- FAIL: TestA/x_y", "undefined: missing", "next\n<nil>")
	Lacks(t, output, "quiet", `"Action"`)
	Equal(t, events, []string{
		`"exit":1`, `"inspected":"cmd/main.go"`, `"opened":"m.go"`,
		"failed m/bad::", "failed m/crash::", "failed m/crash::TestC", "failed m::TestA/x_y", "passed m/cmd::", "passed m::TestA", "passed m::TestB",
	})

	output, events = run(t, dir, "go test -vet=off -json ./...", wire.Tests{Only: wire.Selection{Files: []string{"m_test.go"}, Keys: []string{"TestB"}}})
	Contains(t, output, `"Action":"pass"`)
	Equal(t, events, []string{"passed m::TestB"})

	// What fails without a test keeps its exit code, and a runner that a test starts is left alone.
	for _, script := range []string{"go test -nosuchflag=1 -race=maybe .", insideRunner + "=1 go test -vet=off ."} {
		output, events = run(t, dir, script, wire.Tests{})
		Contains(t, output, "exit status")
		Equal(t, len(events), 0)
	}
}

func TestGoArgumentsKeepTheirMeaning(t *testing.T) {
	args := parseGoArgs(strings.Fields("-run A -tags=x ./a ./b -update golden -v -args -run B"))
	Equal(t, fmt.Sprint(args.flags, args.packages, args.rest), "[[-run A] [-tags=x] [-update golden] [-v]] [./a ./b] [-args -run B]")
	Equal(t, isGoTest(strings.Fields("test -bench . ./...")), false)
}

func TestCargosProse(t *testing.T) {
	const printed = `     Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)
running 4 tests
test tests::a ... ok
test tests::b ... ignored, later
test tests::c - should panic ... printed by the test
test tests::d ... FAILED
failures:
---- tests::d stdout ----
test inner ... ok
failures:
    tests::c
    tests::d
test result: FAILED. 1 passed; 2 failed
     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)
running 2 tests
test e ... ok
error: test failed, to rerun pass --test it
   Doc-tests calc
running 1 test
test src/lib.rs - add (line 3) ... ok
test result: ok. 1 passed`
	var events []wire.TestEvent
	output := &cargoOutput{add: func(result wire.TestResult) { events = append(events, wire.TestEvent{Test: &result}) }}
	for line := range strings.SplitSeq(printed, "\n") {
		output.read(line)
	}
	output.endProgram()
	Equal(t, describe(events), []string{
		"failed calc::tests::c", "failed calc::tests::d", "failed it::",
		"passed calc::src/lib.rs - add", "passed calc::tests::a", "passed it::e", "skipped calc::tests::b",
	})
	Equal(t, events[3].Test.Output, "test inner ... ok\n")
}

func TestJUnitFilesAsRunnersWriteThem(t *testing.T) {
	const clean = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="outer"><testsuite name="inner">
<testcase name="a"/><testcase classname="C" name="b"><failure message="no"/></testcase>
<testcase name="c"><skipped/></testcase><testcase name="d"><error>boom</error></testcase>
</testsuite></testsuite></testsuites>`
	for _, saved := range []string{
		clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.Replace(clean, "boom", "\x1b[31m\xff &nbsp;", 1),
		strings.Replace(clean, "UTF-8", "ISO-8859-1", 1),
		Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(clean, "UTF-8", "UTF-16", 1)))(t),
	} {
		events := Must(readJUnit(strings.NewReader(saved), wire.JUnitRunner))(t)
		Equal(t, describe(events), []string{"failed C::b", "failed inner::d", "passed inner::a", "skipped inner::c"})
	}
}

func TestOnlyReportsOfThisRunCount(t *testing.T) {
	const report = `<testsuite name="s"><testcase name="a"/></testsuite>`
	dir := filepath.Join(Dir(t, Files{"a [b]/old.xml": report}), "a [b]")
	Check(t, os.Chtimes(dir+"/old.xml", time.Time{}, time.Now().Add(-time.Minute)))
	_, events := run(t, dir, "sleep 0.05; sed s/a\\\"/b\\\"/ old.xml >new.xml; echo '<html/>' >page.xml", wire.Tests{Reports: []string{"**/*.xml"}})
	Equal(t, events, []string{`"problem":"the report page.xml cannot be read as JUnit XML: it has no testsuite element"`, "passed s::b"})
}

func TestWhatARunDoesToWatchedFiles(t *testing.T) {
	dir := Dir(t, Files{"read": "", "stat": "", "linted": "", "rewritten": "", "unended": ""})
	const script = `pauses=${PATH%%/bin:*}/pauses; cat read; test -e stat; echo x >rewritten
		touch $pauses/1; cat linted read; rm $pauses/1; touch $pauses/2; cat unended`
	_, events := run(t, dir, script, wire.Tests{Watch: []wire.Path{"read", "stat", "linted", "rewritten", "unended"}})
	Equal(t, events, []string{`"inspected":"linted"`, `"opened":"read"`, `"opened":"rewritten"`, `"opened":"unended"`, `"written":"rewritten"`})
}
