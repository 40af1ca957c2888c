package results

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

// tableOf reads words such as "+a.py::x" for a test that passed, with - for failed and ~ for skipped. "-" alone is the command.
func tableOf(words string) Table {
	var reported []wire.TestResult
	for word := range strings.FieldsSeq(words) {
		suite, name, _ := strings.Cut(word[1:], "::")
		key, _, _ := strings.Cut(name, "[")
		status := map[byte]wire.TestStatus{'+': wire.TestPassed, '-': wire.TestFailed, '~': wire.TestSkipped}[word[0]]
		if suite != "" {
			reported = append(reported, wire.TestResult{Runner: wire.PythonRunner, Suite: suite, File: suite, Name: name, Key: key, Status: status})
		}
	}
	return New(reported, strings.HasSuffix(" "+words, " -"))
}

func (c Comparison) String() string {
	var groups []string
	for i, tests := range [][]Test{c.Fixed, c.Broken, c.Failing, c.Missing, c.Added, c.Known, c.Unchanged} {
		if len(tests) > 0 {
			groups = append(groups, fmt.Sprint(strings.Fields("fixed broken failing missing added known unchanged")[i], tests))
		}
	}
	return strings.Join(groups, " ")
}

func TestCompare(t *testing.T) {
	hints := Hints{New: map[string]bool{"new": true}, Successors: map[string]string{"old": "renamed"}}
	for _, c := range [][3]string{
		{"-a::x +a::y -a::z", "+a::x -a::y -a::z", "fixed[a::x] broken[a::y] failing[a::z]"},
		{"+a::x -a::y ~a::z", "~a::x", "missing[a::x a::y]"},
		{"~a::x ~a::y", "+a::x -a::y -a::new", "broken[a::y a::new] added[a::x]"},
		{"+a::x", "+a::x -a::x", "broken[a::x]"},
		{"-a::net +a::x", "-a::net +a::x -", "broken[the command] known[a::net] unchanged[a::x]"},
		{"+a::net", "", ""},
		// A suite that did not load, and a command that did not get as far as its tests.
		{"-a +b::x", "+a::x -a::y -a::new +b::x", "fixed[a] broken[a::new] failing[a::y] unchanged[a::x b::x]"},
		{"-a", "", "missing[a]"},
		{"-", "+a::x -a::y", "fixed[the command] failing[a::y] unchanged[a::x]"},
		{"+a::x -", "+a::x -a::y -", "broken[a::y] failing[the command] unchanged[a::x]"},
		// Tests that run under another name.
		{"+a::x -a::old", "+b::x +a::renamed", "fixed[a::renamed] unchanged[b::x]"},
		{"+a::x[port-1] +a::x[port-2]", "+a::x[port-3]", "missing[a::x[port-2]] unchanged[a::x[port-3]]"},
		{"+a::x", "~a::x +b::x", "missing[a::x] added[b::x]"},
		{"+a::x +b::x", "+b::x", "missing[a::x] unchanged[b::x]"},
	} {
		got := Compare(tableOf(c[0]), tableOf(c[1]), NewKnown([]string{"net"}), hints)
		Equal(t, c[0]+" => "+got.String(), c[0]+" => "+c[2])
	}
}

func TestKnownFailuresMatchWholeParts(t *testing.T) {
	test := Test{Suite: "tests/api/test_a.py", Name: "Mail::test_send[a (b)]"}
	for name, want := range map[string]bool{
		test.String(): true, "test_send": true, "Mail": true, "tests/api": true, "tests/api/test_a.py": true, "test_s*": true,
		"test_s": false, "send": false, "api": false, "tests/ap": false, "test_send[a (c)]": false, "(": false,
	} {
		Equal(t, fmt.Sprint(name, NewKnown([]string{"other", name}).Has(test)), fmt.Sprint(name, want))
	}
	Equal(t, NewKnown([]string{"the*"}).Has(Command), false)
}

func TestBestPassesWhatPassedInEitherRun(t *testing.T) {
	best := tableOf("+a::x -a::y -a::z -b").Best(tableOf("-a::x +a::y -a::z +b::x -"))
	Equal(t, Compare(tableOf(""), best, Known{}, Hints{}).String(), "broken[a::z] added[a::x a::y b::x]")
}

func TestASelectionWidensToWhatIsKnownOfAllItsTests(t *testing.T) {
	table := tableOf("-a::x[1] -a::x[2] -b::y -c")
	for count, want := range []string{"{[] []}", "{[a] [x]}", "{[a] [x]}", "{[a b] [x y]}", "{[a b c] []}", "{[] []}"} {
		var s Selector
		s.AddFrom(table.Tests[:count], table)
		Equal(t, fmt.Sprint(s.Selection()), want)
	}
}
