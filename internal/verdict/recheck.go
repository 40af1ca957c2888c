package verdict

import (
	"context"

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
}

// FindBroken runs the suite on some work. If all passes, that is the only run. Otherwise it goes on as a verdict does,
// so that a test which fails without the work too, or only now and then, does not count.
func FindBroken(
	ctx context.Context, project workcopy.Checker, line string, progress func(line string), work Submission,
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
	found := Recheck{Summary: q.mask(q.summary(gaps{})), Failure: q.describe(q.after, q.Broken)}
	found.Broken = store.Names{Count: len(q.Broken), Names: first(fullNames(q.Broken), maxNamed)}
	return found, nil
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
