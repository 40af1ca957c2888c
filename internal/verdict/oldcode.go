package verdict

import (
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
)

// startOldCode runs the delegate's tests, and those that failed in the baseline, against the code as it was.
// It returns nil if nothing depends on that.
func (q *inquiry) startOldCode() *sideRun {
	side := &sideRun{}
	variation := changes.Variation{Without: map[wire.Path]bool{}}
	hasCode := false
	for _, part := range q.change.Parts {
		hasCode = hasCode || part.Role == checks.Code || part.Role == checks.Mixed
		switch part.Role {
		case checks.Code:
			variation.Without[wire.Path(part.Path)] = true
			continue
		case checks.Mixed:
			variation.With = append(variation.With, joined(part.Written.Before, part.Written.After))
		case checks.Setup:
			// The old code has the old lock file, which fits only the old dependencies.
			manifest := part.Written.After
			manifest.Content = packages.WithNeedsOf(part.Path, manifest.Content, part.Written.Before.Content)
			if manifest != part.Written.After {
				variation.With = append(variation.With, manifest)
			}
		}
		if alters(part) {
			side.parts = append(side.parts, part)
		}
		q.selectChanged(&side.selector, part)
	}
	q.selectFailing(&side.selector)
	// An exam asks only whether its tests pass for a good reason.
	if !hasCode || side.selector.Empty() || q.before.TimedOut || q.exam != nil && len(side.parts) == 0 {
		return nil
	}
	side.version = q.newVersion(" with the code as it was", false, variation)
	side.wait = q.start(side.version, side.selector.Selection(), nil)
	return side
}

// selectChanged adds the tests that a part adds or changes. One that it only renames cannot run on the old code.
func (q *inquiry) selectChanged(s *results.Selector, part checks.Part) {
	if part.OnlyFollowsRenames() || !part.After.Mode.IsFile() || part.Role == checks.Setup {
		return
	}
	reach := part.Reach()
	renamed := slices.Collect(maps.Values(q.change.Successors()))
	var old, added []string
	for _, name := range reach.New {
		if slices.Contains(reach.Old, name) {
			old = append(old, name)
		} else if !slices.Contains(renamed, name) {
			added = append(added, name)
		}
	}
	q.selectReach(s, part, old, added)
}

// judgeOldCode keeps in Fixed only the tests that fail without the change, and adds the new and changed ones that do.
func (q *inquiry) judgeOldCode(side *sideRun) error {
	q.Fixed = without(q.Fixed, q.flaky)
	q.Added = without(q.Added, q.flaky)
	if side == nil {
		return nil
	}
	old, err := side.wait()
	if err != nil {
		return err
	}
	if err := q.retryFixed(side, old); err != nil {
		return err
	}
	if err := q.judgeChanged(side, old); err != nil {
		return err
	}
	return q.judgeAdded(side, old)
}

// judgeChanged finds the tests that passed in the baseline, and in their new form fail on the old code.
func (q *inquiry) judgeChanged(side *sideRun, old run) error {
	if !q.after.table.Reported() && !q.before.FailedOtherwise && old.table.Status(results.Command).Fails() {
		q.addFixed(without([]results.Test{results.Command}, q.flaky))
		return nil
	}
	isEdited := map[string]bool{}
	for _, part := range q.checkParts() {
		for _, name := range part.Reach().New {
			isEdited[name] = true
		}
	}
	failed := filter(without(q.Unchanged, q.flaky), old.hasFailed)
	q.addFixed(filter(failed, func(test results.Test) bool { return isEdited[q.after.table.Key(test)] }))
	// One whose own text is as it was may have new data, or may have flaked.
	others := without(failed, q.Fixed)
	if len(others) == 0 {
		return nil
	}
	again, err := q.runAlone(side.version, others)
	failsAgain := filter(others, func(test results.Test) bool { return again.table.Status(test).Fails() })
	q.addFixed(failsAgain)
	q.flaky = append(q.flaky, without(others, failsAgain)...)
	return err
}

// runAlone runs some of the change's tests on a version.
func (q *inquiry) runAlone(on *version, tests []results.Test) (run, error) {
	var selector results.Selector
	selector.AddFrom(tests, q.after.table)
	return q.start(on, selector.Selection(), nil)()
}

func (q *inquiry) addFixed(tests []results.Test) {
	q.Fixed = append(q.Fixed, tests...)
	q.newFixed = append(q.newFixed, tests...)
	q.Unchanged = without(q.Unchanged, tests)
}

// retryFixed looks into the tests that failed in the baseline, and now pass even on the old code.
// Either they have flaked, or the change has made them blind to the fault.
func (q *inquiry) retryFixed(side *sideRun, old run) error {
	surprising := filter(q.Fixed, func(test results.Test) bool {
		isLeftOut := test == results.Command && !side.selector.Selection().All()
		return old.table.Status(test) == results.Passed && !isLeftOut
	})
	again, err := q.retry(contrast{
		tests: surprising, named: []results.Table{q.after.table, q.before.table},
		bad: q.unchanged, isBad: results.Status.Fails,
		good: side.version, isGood: func(status results.Status) bool { return status == results.Passed },
	})
	if len(again.flaky) > 0 {
		q.distrustBaseline()
	}
	q.Fixed = without(q.Fixed, slices.Concat(again.flaky, again.confirmed))
	switch {
	case len(again.confirmed) == 0:
	case q.change.NamesNewTest() || len(q.checkParts()) > 0 && len(side.parts) == 0:
		// The command could not pass without a test that is new.
	case len(side.parts) == 0:
		q.flaky = append(q.flaky, again.confirmed...)
	case q.doubt.reason == "":
		const reason = "with the changes to %s, %s passes even on the code as it was, where it failed"
		files := suspects(side.parts)
		q.doubt = doubt{reason: fmt.Sprintf(reason, list(files), fullName(again.confirmed[0])), files: files}
	}
	q.flaky = append(q.flaky, again.flaky...)
	return err
}

// judgeAdded sorts the new tests by their result on the old code.
func (q *inquiry) judgeAdded(side *sideRun, old run) error {
	if len(q.Added) == 0 {
		return nil
	}
	// The source does not always show by what name a runner knows a test.
	unrun := filter(q.Added, func(test results.Test) bool { return old.table.Status(test) <= results.Skipped })
	var rest run
	if len(unrun) > 0 && !side.selector.Selection().All() {
		var err error
		rest, err = q.runAlone(side.version, unrun)
		if err != nil {
			return err
		}
	}
	passes := func(test results.Test) bool {
		return old.table.Status(test) == results.Passed || rest.table.Status(test) == results.Passed
	}
	// A test with several cases needs the change if one of them does.
	needsChange := map[results.Test]bool{}
	functionOf := func(test results.Test) results.Test {
		return results.Test{Runner: test.Runner, Suite: test.Suite, Name: q.after.table.Key(test)}
	}
	q.addFixed(filter(q.Added, func(test results.Test) bool { return !passes(test) }))
	for _, test := range q.Fixed {
		needsChange[functionOf(test)] = true
	}
	q.Added = filter(q.Added, passes)
	q.passAnyway = filter(q.Added, func(test results.Test) bool { return !needsChange[functionOf(test)] })
	return nil
}
