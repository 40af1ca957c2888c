package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/results"
)

const (
	// maxNamed bounds the files and the tests that a verdict names, and maxName the length of each.
	maxNamed = 5
	maxName  = 160
	// maxExpectations bounds the changed tests that it shows, and expectationBytes each version of one.
	maxExpectations  = 3
	expectationBytes = 200
)

// result words all that the inquiry has found.
func (q *inquiry) result() Result {
	found := q.findGaps()
	// A run that breaks off leaves much unopened and uncollected.
	if len(q.Broken) > 0 || q.verdict(found) == store.Failing {
		found = gaps{generated: found.generated, outdated: found.outdated, edited: found.edited}
	}
	result := Result{Report: q.after.Report, Gap: found.advice(), Verification: store.Verification{
		Command:  text.Clip(q.line, outputTail),
		ExitCode: &q.after.Code,
		Output:   text.Tail(q.after.Report, outputTail),
		Verdict:  q.verdict(found),
		Before:   &store.Before{ExitCode: &q.before.Code},
		Tests:    q.tests(found),
	}}
	result.Summary = q.mask(q.summary(found))
	switch result.Verdict {
	case store.Failing:
		result.Failure = strings.TrimSpace(q.failure() + "\n\n" + q.mask(found.advice()))
	case store.Suspect:
		result.Reason = q.doubt.reason
		result.Files = slices.Compact(q.doubt.files)
		if q.after.NoTests {
			result.ExitCode = new(0) // the change has left no tests to find
		}
	case store.Untested:
		result.Reason, result.Files = found.reason()
	default:
	}
	result.Reason = q.mask(result.Reason)
	result.Gap = q.mask(result.Gap)
	result.Files = first(result.Files, maxNamed)
	return result
}

func (q *inquiry) mask(fromFiles string) string { return q.project.Mask(q.work, fromFiles) }

// failure describes the broken tests, or if there are none those that fail as before.
func (q *inquiry) failure() string {
	switch {
	case len(q.Broken) > 0:
		return q.describe(q.after, q.Broken)
	case len(q.Failing) > 0:
		return q.describe(q.after, q.Failing)
	}
	return q.describe(q.after, []results.Test{results.Command}) // it has found no tests
}

func (q *inquiry) tests(found gaps) *store.Tests {
	names := func(all []string) store.Names { return store.Names{Count: len(all), Names: first(all, maxNamed)} }
	tests := &store.Tests{
		Reported:      q.after.table.Reported() || q.before.table.Reported(),
		Fixed:         names(fullNames(q.Fixed)),
		Broken:        names(fullNames(q.Broken)),
		Failing:       names(fullNames(q.Failing)),
		Flaky:         names(fullNames(q.flaky)),
		Missing:       names(fullNames(q.Missing)),
		Unchanged:     q.unchangedCount(),
		Known:         names(fullNames(q.Known)),
		NewPassAnyway: names(fullNames(q.passAnyway)),
		Unopened:      names(quotedAll(found.unopened)),
		Generated:     names(quotedAll(found.generated)),
	}
	var idle []string
	for _, test := range found.idle {
		idle = append(idle, text.Line(q.mask(strings.TrimSuffix(test.File+"::"+test.Name, "::")), maxName))
	}
	tests.NewNotRun = names(idle)
	shown := func(lines string) string { return text.Line(q.mask(lines), expectationBytes) }
	for _, changed := range first(q.change.Expectations(), maxExpectations) {
		name := strings.TrimSuffix(changed.File+"::"+changed.Test, "::")
		expectation := store.Expectation{Test: shown(name), Old: shown(changed.Old), New: shown(changed.New)}
		tests.Changed = append(tests.Changed, expectation)
	}
	return tests
}

func (q *inquiry) unchangedCount() int { return len(without(q.Unchanged, q.flaky)) }

// advice says what the delegate can do about the gaps, or returns "".
func (g gaps) advice() string {
	switch {
	case g.outdated != nil, g.edited != nil:
		reason, _ := g.reason()
		return "The check cannot see all of your change: " + reason + ". Change their source, and generate them again."
	case len(g.idle) > 0:
		return "A new test checks nothing: " + g.idleTests() + ". Make it run under the check's command, and test the change."
	}
	return ""
}

func (g gaps) idleTests() string {
	var described []string
	for _, test := range g.idle {
		described = append(described, test.String())
	}
	return list(described)
}

// reason says why a change is untested, and in which files.
func (g gaps) reason() (_ string, files []string) {
	switch {
	case g.edited != nil:
		files = quotedAll(g.edited)
		const reason = "the tests read the user's copy of the ignored %s, which was edited by hand and is never applied"
		return fmt.Sprintf(reason, list(files)), files
	case g.outdated != nil:
		files = quotedAll(g.outdated)
		return fmt.Sprintf("%s changed after %s was last generated", list(files), list(quotedAll(g.generated))), files
	case len(g.idle) > 0:
		for _, test := range g.idle {
			files = append(files, quoted(test.File))
		}
		return g.idleTests(), slices.Compact(files)
	case len(g.rewritten) > 0:
		files = quotedAll(g.rewritten)
		return "the command writes over " + list(files) + ", so the tests do not get what an apply would write", files
	}
	files = quotedAll(g.subjects)
	return "the tests opened none of the changed files: " + list(files), files
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

func fullName(test results.Test) string { return text.Line(test.String(), maxName) }

func fullNames(tests []results.Test) (names []string) {
	for _, test := range tests {
		names = append(names, fullName(test))
	}
	return names
}

func quoted(file string) string { return text.Line(patch.Quote(file), 120) }

func quotedAll(files []string) (all []string) {
	for _, file := range files {
		all = append(all, quoted(file))
	}
	return all
}

func list(items []string) string { return listUpTo(items, maxNamed) }

func listUpTo(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
