package verdict

import (
	"slices"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/results"
)

// compareOtherSteps keeps a step that was red before from hiding one that is broken now. Only their words tell them apart.
func (q *inquiry) compareOtherSteps() {
	if !q.after.table.Reported() || len(q.Broken) > 0 || !slices.Contains(q.Failing, results.Command) {
		return
	}
	words := func(r run) string { return numbers().ReplaceAllString(r.lastLine(), "") }
	if words(q.after) != words(q.before) || hasNewDiagnostic(q.before.Report, q.after.Report) {
		q.failsAnew = true
		q.Failing = filter(q.Failing, isTest)
		q.Broken = []results.Test{results.Command}
	}
}

var (
	numbers = text.Pattern(`\d+`)
	// diagnostic is a line in which a compiler or a linter objects to a place in a file.
	diagnostic = text.Pattern(`(?m)^\S+[(:]\d+\)?:? (- )?(error\b|[A-Z]+\d{3}).*|^\S+\(\d+,\d+\): error\b.*`)
)

// hasNewDiagnostic is false if there are fewer, since a long output is cut, and may now show one that it did not.
func hasNewDiagnostic(before, after string) bool {
	find := func(output string) (found []string) {
		for _, line := range diagnostic().FindAllString(output, -1) {
			found = append(found, numbers().ReplaceAllString(line, ""))
		}
		return found
	}
	earlier := find(before)
	now := find(after)
	isNew := func(line string) bool { return !slices.Contains(earlier, line) }
	return len(now) > len(earlier) || len(now) == len(earlier) && slices.ContainsFunc(now, isNew)
}
