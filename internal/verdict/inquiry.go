package verdict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// An inquiry is the work towards one verdict.
type inquiry struct {
	*Judge
	ctx       context.Context
	running   sync.WaitGroup
	work      workcopy.Copy
	change    checks.Change
	newTests  []checks.NewTest
	generated ignoredFiles
	// inputs holds the changed code and data. A file stays among them if it turns out that a test names it.
	inputs []string

	// changed has all of the change, and unchanged none. Before and after are their runs.
	changed, unchanged *version
	before, after      run

	// Each step refines these.
	results.Comparison
	flaky []results.Test
	// failsAnew is set if the command failed before too, and ends differently now.
	failsAnew bool
	// newFixed holds those of Fixed that did not fail in the baseline, and passAnyway the new tests that need no change.
	newFixed, passAnyway []results.Test
	doubt                doubt
}

// decide returns an error beside a result that is NotRun.
func (j *Judge) decide(
	ctx context.Context, work workcopy.Copy, change checks.Change, generated ignoredFiles,
) (Result, error) {
	q, end := j.inquire(ctx, work, change, generated)
	defer end()
	if err := q.examine(); err != nil {
		return j.NotRun(err.Error()), err
	}
	return q.result(), nil
}

// inquire returns an inquiry, and a function that ends all its runs.
func (j *Judge) inquire(
	ctx context.Context, work workcopy.Copy, change checks.Change, generated ignoredFiles,
) (_ *inquiry, end func()) {
	ctx, cancel := context.WithCancel(ctx)
	q := &inquiry{Judge: j, ctx: ctx, work: work, change: change, newTests: change.NewTests(), generated: generated}
	q.inputs = change.Inputs()
	q.changed = q.newVersion("", true, changes.Variation{})
	q.unchanged = q.newVersion(" without the change", false, leavingOut(change.Parts))
	return q, func() {
		cancel()
		q.running.Wait()
	}
}

// newVersion adds to a variation the generated files, and an exam's, that go with the new code or with the old.
func (q *inquiry) newVersion(how string, hasNewCode bool, variation changes.Variation) *version {
	if hasNewCode {
		variation.Generated = q.generated.Files
		variation.With = slices.Concat(variation.With, q.exam.overNewCode())
	} else {
		variation.Generated = q.generated.Earlier
		variation.With = slices.Concat(variation.With, q.exam.overOldCode())
	}
	return &version{how: how, variation: variation}
}

func leavingOut(parts []checks.Part) changes.Variation {
	variation := changes.Variation{Without: map[wire.Path]bool{}}
	for _, part := range parts {
		variation.Without[wire.Path(part.Path)] = true
	}
	return variation
}

// notFound is the code with which a shell says that it has no such program.
const notFound = 127

var errTooSlow = errors.New("verify runs out of time even without the change; raise limits.verify_timeout in the policy")

func (q *inquiry) examine() (err error) {
	waitForAfter := q.start(q.changed, wire.Selection{}, q.watchedIn(q.changed))
	q.before, err = q.awaitBaseline()
	if err != nil {
		// If the change cannot be run either, that says more.
		_, errAfter := waitForAfter()
		return cmp.Or(errAfter, fmt.Errorf("verify could not be run without the change: %w", err))
	}
	q.change = q.change.WithTestData(q.testSources)
	oldCode := q.startOldCode()
	oldTests := q.startOldTests()
	q.after, err = waitForAfter()
	if err != nil {
		return err
	}
	if err := q.findBroken(); err != nil {
		return err
	}
	// Where the command fails and no runner reports, nothing more can be learned.
	if len(q.Broken) > 0 || slices.Contains(q.Failing, results.Command) && !q.after.table.Reported() {
		return nil
	}
	q.findWeakenings()
	for _, step := range []func() error{
		q.retryMissing,
		func() error { return q.judgeOldTests(oldTests) },
		func() error { return q.judgeOldCode(oldCode) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("it was run on the change, but could not be run again to compare: %w", err)
		}
	}
	return nil
}

// findBroken compares the two runs, and leaves in Broken what the change is to blame for.
func (q *inquiry) findBroken() error {
	if q.after.Install.Failed {
		return q.blameInstall()
	}
	if q.after.TimedOut && q.before.TimedOut {
		return errTooSlow
	}
	if q.after.Code == notFound && q.before.Code == notFound && !q.after.table.Reported() {
		return fmt.Errorf("verify needs a program that the image lacks; add it to the policy's image: %s", q.after.lastLine())
	}
	q.compare()
	if q.after.TimedOut {
		q.Comparison = results.Comparison{Broken: append(filter(q.Broken, isTest), results.Command)}
		return nil
	}
	if err := q.retryBroken(); err != nil {
		return err
	}
	q.compareOtherSteps()
	// The tests have looked for the packages themselves, and may have failed for lack of one.
	if obstacle := q.after.Install.Obstacle; obstacle != "" && len(q.Broken)+len(q.Failing) > 0 {
		return errors.New(obstacle)
	}
	if len(q.Broken) > 0 {
		q.Missing = filter(q.Missing, func(test results.Test) bool { return q.after.table.Status(test) != results.Blocked })
	}
	return nil
}

// blameInstall counts a failed install against the change, if it succeeds without that.
func (q *inquiry) blameInstall() error {
	q.progress("Installing without the change, to compare")
	check := workcopy.Check{Command: "true", Variation: q.unchanged.variation, InstallAnyway: true}
	without, err := q.project.Test(q.ctx, q.work, check)
	if err != nil {
		return err
	}
	if without.Install.Failed {
		return fmt.Errorf("the policy's install fails even without the change: %s", text.Tail(without.Report, maxInstallWords))
	}
	q.Broken = []results.Test{results.Command}
	return nil
}

// maxInstallWords is about the last few lines of a package manager.
const maxInstallWords = 600

func isTest(test results.Test) bool { return test != results.Command }

// awaitBaseline makes up for a baseline that could not be taken.
func (q *inquiry) awaitBaseline() (run, error) {
	select {
	case <-q.baselineKnown:
	case <-q.ctx.Done():
		return run{}, context.Cause(q.ctx)
	}
	if q.baselineErr != nil {
		return q.start(q.unchanged, wire.Selection{}, nil)()
	}
	return newRun(q.baseline.Verification), nil
}

// distrustBaseline follows a result that differs from the baseline's, on the same files.
func (q *inquiry) distrustBaseline() {
	if q.baseline.Forget != nil {
		q.baseline.Forget()
	}
}

func (q *inquiry) compare() {
	hints := results.Hints{New: map[string]bool{}, Successors: q.change.Successors()}
	for _, test := range q.newTests {
		hints.New[test.Name] = test.Name != ""
	}
	q.Comparison = results.Compare(q.before.table, q.after.table, q.known, hints)
	// A run that was cut off does not show which tests there were.
	if q.before.TimedOut {
		q.Unchanged = append(q.Unchanged, q.Added...)
		q.Added = nil
	}
}

// retryBroken leaves in Broken only what the change is to blame for.
func (q *inquiry) retryBroken() error {
	again, err := q.retry(contrast{
		tests: q.Broken, named: []results.Table{q.after.table},
		bad: q.changed, isBad: notPassed,
		good: q.unchanged, isGood: notFailing,
	})
	if err != nil {
		return err
	}
	q.flaky = again.flaky
	if len(again.inBoth) > 0 {
		q.distrustBaseline()
	}
	// A test that has flaked may have kept others from running.
	if len(again.confirmed) == 0 && q.changed.again != nil {
		second, _ := q.changed.again() // it has ended without an error
		second.table = second.table.Best(q.after.table)
		second.Opened = slices.Concat(second.Opened, q.after.Opened)
		q.after = second
		q.compare()
		again.confirmed = without(without(q.Broken, again.inBoth), again.flaky)
	}
	q.Broken = again.confirmed
	q.Failing = append(q.Failing, again.inBoth...)
	return nil
}

func without(tests, others []results.Test) []results.Test {
	has := map[results.Test]bool{}
	for _, test := range others {
		has[test] = true
	}
	return filter(tests, func(test results.Test) bool { return !has[test] })
}

// verdict takes the worst thing that is true of the change.
func (q *inquiry) verdict(gaps gaps) store.Verdict {
	switch {
	case len(q.Broken) > 0:
		return store.Failing
	case q.doubt.reason != "":
		return store.Suspect
	case q.after.FoundNone, len(q.Failing) > 0 && len(q.Fixed) == 0:
		return store.Failing
	case gaps.outdated != nil, gaps.edited != nil:
		return store.Untested
	case len(gaps.rewritten) > 0 && !gaps.generatesFromChange:
		return store.Untested
	case len(q.Failing) > 0:
		return store.Improved
	case len(q.Fixed) > len(q.newFixed):
		return store.Passed // a test that the project had shows it
	case len(gaps.idle) > 0, gaps.openedNone && len(q.Fixed) == 0:
		return store.Untested
	}
	return store.Passed
}
