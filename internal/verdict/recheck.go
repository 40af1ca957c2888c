package verdict

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// A Recheck says whether work that has had its verdict breaks anything on another tree.
type Recheck struct {
	// Broken is empty if it does not.
	Broken store.Names
	// Summary says on one line what it does to the tests, and Failure describes the broken ones with their own output.
	Summary, Failure string

	// confirmed has the broken tests of which it is known that they do not fail without the work.
	confirmed []results.Test
}

// FindBroken runs the suite on some work. If all passes, that is the only run. Otherwise it goes on as a verdict does,
// so that a test which fails without the work too, or only now and then, does not count.
// Whole, if not zero, is the result for more work that included this. A test that was broken there needs no second look.
func FindBroken(
	ctx context.Context, project workcopy.Checker, line string, progress func(line string), work Submission, whole Recheck,
) (_ Recheck, err error) {
	j := newJudge(project, line, progress)
	q, end := j.inquire(ctx, work.Copy, checks.Sort(j.fromCommandDir(work.Edits), j.command), j.generatedIn(work))
	defer end()
	q.after, err = q.start(q.changed, wire.Selection{}, nil)()
	if err != nil {
		return Recheck{}, err
	}
	if q.after.isGreen(j.known) {
		return Recheck{Summary: q.after.describeGreen()}, nil
	}
	if again := filter(whole.confirmed, q.after.hasFailed); len(again) > 0 {
		return q.broken(again), nil
	}
	progress("Verifying without the change, to compare")
	j.startBaseline(ctx)
	defer j.Close()
	q.before, err = q.awaitBaseline()
	if err == nil {
		err = q.findBroken()
	}
	if err != nil {
		return Recheck{}, err
	}
	if q.after.FoundNone && !q.before.FoundNone {
		q.Broken = []results.Test{results.Command}
	}
	found := q.broken(q.Broken)
	found.Summary = q.mask(q.summary(gaps{}))
	found.confirmed = slices.DeleteFunc(slices.Clone(q.Broken), q.before.hasFailed)
	return found, nil
}

func (q *inquiry) broken(tests []results.Test) Recheck {
	names := store.Names{Count: len(tests), Names: first(fullNames(tests), maxNamed)}
	return Recheck{Broken: names, Failure: q.describe(q.after, tests)}
}

func (r run) isGreen(known results.Known) bool {
	return len(r.failures(known)) == 0 && !r.TimedOut && !r.FoundNone && !r.Install.Failed
}

func (r run) describeGreen() string {
	if !r.table.Reported() {
		return "the command passes"
	}
	passed := filter(r.table.Tests, func(test results.Test) bool {
		return test.Name != "" && r.table.Status(test) == results.Passed
	})
	return text.Count(len(passed), "test") + " passed"
}
