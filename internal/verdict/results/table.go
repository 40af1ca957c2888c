// Package results compares the results of two runs of a project's tests. It runs nothing.
//
// Three kinds of thing have a result: a test; a suite, which fails by itself if it cannot be loaded or crashes; and the
// command, which fails if anything else in it does. Where no runner reports, the command is all that there is.
package results

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// A Test is one of those things. The zero value is the command.
type Test struct {
	Runner, Suite, Name string
}

// Command is the command itself.
var Command = Test{}

// String returns the name by which the policy's known_failures can have it.
func (t Test) String() string {
	switch {
	case t == Command:
		return "the command"
	case t.Name == "" || t.Suite == "":
		return t.Suite + t.Name
	}
	return t.Suite + "::" + t.Name
}

// Short returns a name for a sentence.
func (t Test) Short() string { return cmp.Or(t.Name, t.String()) }

func (t Test) suite() Test { return Test{Runner: t.Runner, Suite: t.Suite} }

// Status is what a run says of a test.
type Status int

// The statuses. Of several results of one test, the highest counts.
const (
	// Absent is a test of which the run says nothing.
	Absent Status = iota
	Skipped
	Passed
	// Blocked is a test that did not run, since its suite or the command failed first.
	Blocked
	Failed
)

// Ran reports whether the test has a result of its own.
func (s Status) Ran() bool { return s == Passed || s == Failed }

// Fails is true for a blocked test too.
func (s Status) Fails() bool { return s == Failed || s == Blocked }

// An entry is all the results of one test.
type entry struct {
	status            Status
	file, key, output string
}

// A Table is the results of one run.
type Table struct {
	// Tests lists all that have a result, in the order of the run.
	Tests   []Test
	entries map[Test]entry
	// hasRun holds the suites of which a test has run.
	hasRun map[Test]bool
	// reports holds the runners that have said anything.
	reports map[string]bool
}

// New makes a table. CommandFailed says whether something has failed that the results do not account for.
func New(reported []wire.TestResult, commandFailed bool) Table {
	t := Table{entries: map[Test]entry{}, hasRun: map[Test]bool{}, reports: map[string]bool{}}
	statuses := map[wire.TestStatus]Status{wire.TestPassed: Passed, wire.TestFailed: Failed, wire.TestSkipped: Skipped}
	for _, result := range reported {
		test := Test{Runner: result.Runner, Suite: result.Suite, Name: result.Name}
		t.add(test, entry{status: statuses[result.Status], file: result.File, key: result.Key, output: result.Output})
		t.reports[test.Runner] = true
		t.hasRun[test.suite()] = t.hasRun[test.suite()] || test.Name != "" && result.Status != wire.TestSkipped
	}
	if commandFailed {
		t.add(Command, entry{status: Failed})
	} else {
		t.add(Command, entry{status: Passed})
	}
	return t
}

func (t *Table) add(test Test, result entry) {
	earlier, isKnown := t.entries[test]
	if !isKnown {
		t.Tests = append(t.Tests, test)
	}
	if !isKnown || result.status > earlier.status {
		t.entries[test] = result
	}
}

// Best joins two runs on the same files. A test passes if it has in either, and else has its result from this one if it can.
func (t Table) Best(other Table) Table {
	best := Table{entries: map[Test]entry{}, hasRun: maps.Clone(other.hasRun), reports: maps.Clone(other.reports)}
	maps.Copy(best.reports, t.reports)
	for suite, hasRun := range t.hasRun {
		best.hasRun[suite] = best.hasRun[suite] || hasRun
	}
	for _, test := range slices.Concat(t.Tests, other.Tests) {
		if _, isAdded := best.entries[test]; isAdded {
			continue
		}
		result, isListed := t.entries[test]
		if !isListed || !result.status.Ran() && other.Status(test).Ran() {
			result = other.entries[test]
		}
		if t.Status(test) == Passed || other.Status(test) == Passed {
			result.status = Passed
		}
		best.add(test, result)
	}
	return best
}

// Reported reports whether any runner gave results.
func (t Table) Reported() bool { return len(t.reports) > 0 }

// Reports reports whether a runner of one family did.
func (t Table) Reports(runner string) bool { return t.reports[runner] }

// Status returns that of any test, also of one that only another run has.
func (t Table) Status(test Test) Status {
	if found, isKnown := t.entries[test]; isKnown {
		return found.status
	}
	switch {
	case test.Name == "" && t.hasRun[test]:
		return Passed
	case t.entries[test.suite()].status == Failed:
		return Blocked
	case t.entries[Command].status == Failed && !t.reports[test.Runner]:
		return Blocked
	}
	return Absent
}

// Key returns a test's name in its source file.
func (t Table) Key(test Test) string { return t.entries[test].key }

// File returns that file, if the runner has named it.
func (t Table) File(test Test) string { return t.entries[test].file }

// Output returns what a failed test has printed.
func (t Table) Output(test Test) string { return t.entries[test].output }

// Known is the tests that do not count.
type Known struct {
	// expression is nil if there are none.
	expression *regexp.Regexp
}

// NewKnown takes full names, or any of their parts, with * for any text. A name covers all the tests within it.
func NewKnown(names []string) Known {
	if len(names) == 0 {
		return Known{}
	}
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(name, "?")), `\*`, ".*"))
	}
	expression, _ := regexp.Compile(`(?s)(^|::| > )(` + strings.Join(patterns, "|") + `)($|::| > |/|\[)`) // all is quoted
	return Known{expression: expression}
}

// Has reports whether a test is among them. The command never is.
func (k Known) Has(test Test) bool {
	return k.expression != nil && test != Command && k.expression.MatchString(test.String())
}
