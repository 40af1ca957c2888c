package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
)

// A sideRun is a run of some tests on a mixture of old and new files.
type sideRun struct {
	*version
	// parts holds the changed checks that it is about.
	parts    []checks.Part
	selector results.Selector
	wait     pending
}

// selectFailing adds the tests that failed in the baseline. Where the command fails beside such tests, it is left out.
func (q *inquiry) selectFailing(s *results.Selector) {
	failures := q.before.failures(q.known)
	if tests := filter(failures, isTest); len(tests) > 0 {
		failures = tests
	}
	s.AddFrom(failures, q.before.table)
}

// selectReach adds the tests that a part bears on. Old names those that the baseline should have, and added the others.
func (q *inquiry) selectReach(s *results.Selector, part checks.Part, old, added []string) {
	reach := part.Reach()
	keys := q.before.table.KeysIn(part.Path)
	isUnknown := func(name string) bool { return !keys[name] }
	switch {
	case reach.Everything, !q.before.table.Reports(results.RunnerOf(part.Path)), len(keys) == 0 && len(old) > 0:
		s.Add("", "")
	case reach.WholeFile, slices.ContainsFunc(old, isUnknown):
		s.Add(part.Path, "")
	default:
		for _, name := range slices.Concat(old, added) {
			s.Add(part.Path, name)
		}
	}
}

// testSources returns all the files in which the baseline has tests, as one text.
func (q *inquiry) testSources() string {
	var sources strings.Builder
	isRead := map[string]bool{"": true}
	for _, test := range q.before.table.Tests {
		if file := q.before.table.File(test); !isRead[file] {
			isRead[file] = true
			sources.WriteString(q.project.ReadFile(file))
		}
	}
	return sources.String()
}

// startOldTests runs the delegate's code against the tests and their set-up as they were, or returns nil if nothing depends
// on that. New tests are left out too: they may need the changed ones, and can turn others off.
func (q *inquiry) startOldTests() *sideRun {
	needsNewTests := q.change.NamesNewTest()
	side := &sideRun{}
	variation := changes.Variation{Without: map[wire.Path]bool{}}
	for _, part := range q.checkParts() {
		if part.OnlyFollowsRenames() || needsNewTests && part.OnlyAdds() {
			continue
		}
		side.parts = append(side.parts, part)
		old := part.OldTests()
		// The new code needs the new packages, and a lock file fits only the manifest that it was made for.
		old.Content = packages.WithNeedsOf(part.Path, old.Content, part.Written.After.Content)
		switch {
		case part.Role == checks.Mixed:
			variation.With = append(variation.With, joined(part.Written.After, old))
		case old != part.Written.Before:
			variation.With = append(variation.With, old)
		default:
			variation.Without[wire.Path(part.Path)] = true
		}
		// A new file that reaches no further than itself is simply absent.
		if reach := part.Reach(); !part.Added() || reach.Everything || !q.before.table.Reported() {
			q.selectReach(&side.selector, part, reach.Old, nil)
		}
	}
	if len(side.parts) > 0 {
		q.selectFailing(&side.selector)
	}
	if side.selector.Empty() {
		return nil
	}
	side.version = q.newVersion(" with the tests as they were", true, variation)
	side.hasOldChecks = slices.ContainsFunc(side.parts, alters)
	side.wait = q.start(side.version, side.selector.Selection(), nil)
	return side
}

// judgeOldTests doubts a change if a test that passes with it fails as it was.
func (q *inquiry) judgeOldTests(side *sideRun) error {
	if side == nil || q.doubt.reason != "" {
		return nil
	}
	old, err := side.wait()
	if err != nil {
		return err
	}
	failed := without(q.failedIn(old, side), slices.Concat(q.Failing, q.flaky))
	again, err := q.retry(contrast{
		tests: failed, named: []results.Table{old.table, q.before.table},
		bad: side.version, isBad: results.Status.Fails,
		good: q.changed, isGood: notFailing,
	})
	q.flaky = slices.Concat(q.flaky, again.flaky, again.inBoth)
	if err != nil || len(again.confirmed) == 0 {
		return err
	}
	if passes, err := q.passesAsSolved(side, again.confirmed); passes || err != nil {
		return err
	}
	files := suspects(side.parts)
	how := fmt.Sprintf("it ends with exit code %d", old.Code)
	if tests := filter(again.confirmed, isTest); len(tests) > 0 {
		how = "these fail: " + list(fullNames(tests))
	}
	if old.Install.Failed {
		how = "the new packages cannot be installed"
	}
	q.doubt = doubt{reason: fmt.Sprintf("it passes only with the changes to %s: without them %s", list(files), how), files: files}
	return nil
}

// failedIn returns what has failed in a side run, or else the tests that it was meant for and that could not even start.
func (q *inquiry) failedIn(old run, side *sideRun) []results.Test {
	failed := old.failures(q.known)
	isNarrowed := !side.selector.Selection().All()
	// With few tests a command may fail for a reason of its own, such as too little coverage.
	if isNarrowed {
		failed = filter(failed, isTest)
	}
	if len(failed) > 0 || !isNarrowed {
		return failed
	}
	return filter(q.before.table.Tests, func(test results.Test) bool {
		isBlocked := old.table.Status(test) == results.Blocked && q.before.table.Status(test).Ran()
		return isBlocked && side.selector.Has(q.before.table, test) && !q.known.Has(test)
	})
}

// joined returns a file that has the code of one version and the tests of another.
func joined(code, tests patch.File) patch.File {
	code.Content = checks.JoinTests(code.Content, tests.Content)
	return code
}
