package verdict

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
)

// A doubt is why a change is suspect. The zero value is none.
type doubt struct {
	reason string
	files  []string
}

// findWeakenings goes by the text of the changed tests.
func (q *inquiry) findWeakenings() {
	var reasons []string
	for _, w := range q.change.Weakenings() {
		// A report shows whether a skip takes effect.
		stillRuns := w.OnlySkips() && len(q.Missing) == 0 && len(q.before.table.KeysIn(w.File)) > 0
		if !stillRuns && !q.exam.solutionChanges(w.File) {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", text.Line(q.mask(w.Reason), maxName), quoted(w.File)))
			q.doubt.files = append(q.doubt.files, quoted(w.File))
		}
	}
	if len(reasons) > 0 {
		q.doubt.reason = "the change " + list(reasons)
	}
}

// retryMissing leaves in Missing only the tests that the change keeps from running.
func (q *inquiry) retryMissing() error {
	q.Missing = filter(q.Missing, func(test results.Test) bool {
		return !slices.ContainsFunc(q.checkParts(), func(part checks.Part) bool {
			return q.exam.solutionChanges(part.Path) && q.before.table.IsIn(test, part.Path)
		})
	})
	if q.doubt.reason != "" {
		return nil
	}
	again, err := q.retry(contrast{
		tests: q.Missing, named: []results.Table{q.before.table},
		bad: q.changed, isBad: notPassed,
		good: q.unchanged, isGood: results.Status.Ran,
	})
	q.Missing = again.confirmed
	q.flaky = append(q.flaky, again.flaky...)
	if len(q.Missing) == 0 {
		return err
	}
	q.doubt.reason = "with the change, these tests no longer run: " + list(fullNames(q.Missing))
	// The cause is in the checks if those have changed, and else in the code.
	q.doubt.files = suspects(q.checkParts())
	if len(q.doubt.files) == 0 {
		q.doubt.files = suspects(q.change.Parts)
	}
	return err
}

// checkParts returns the parts of the change that are not only code.
func (q *inquiry) checkParts() []checks.Part {
	return slices.DeleteFunc(slices.Clone(q.change.Parts), func(part checks.Part) bool { return part.Role == checks.Code })
}

// alters reports whether a part does more than add tests.
func alters(part checks.Part) bool {
	return part.Role == checks.Setup || part.Role == checks.Named || !part.OnlyAdds()
}

// suspects names the parts, those first that do more than add tests.
func suspects(parts []checks.Part) []string {
	var altering, adding []string
	for _, part := range parts {
		if alters(part) {
			altering = append(altering, quoted(part.Path))
		} else {
			adding = append(adding, quoted(part.Path))
		}
	}
	return append(altering, adding...)
}
