package verdict

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// A run is one run of the command that has come to its end.
type run struct {
	box.Verification
	table results.Table
}

// newRun does not count it as a failure that there are no tests. A verdict on the change deals with that.
func newRun(v box.Verification) run {
	return run{Verification: v, table: results.New(v.Tests, v.FailedOtherwise && !v.FoundNone)}
}

func (r run) hasFailed(test results.Test) bool { return r.table.Status(test) == results.Failed }

// failures returns all that fails and counts.
func (r run) failures(known results.Known) []results.Test {
	return filter(r.table.Tests, func(test results.Test) bool { return r.hasFailed(test) && !known.Has(test) })
}

// lastLine returns the last one that the command has printed. An excerpt ends with a note of Paddock's on how that ended.
func (r run) lastLine() string {
	lines := strings.Split(strings.TrimSpace(r.Excerpt), "\n")
	if last := lines[len(lines)-1]; strings.HasPrefix(last, "[exit code ") && len(lines) > 1 {
		lines = lines[:len(lines)-1]
	}
	return lines[len(lines)-1]
}

func filter(tests []results.Test, keep func(results.Test) bool) []results.Test {
	return slices.DeleteFunc(slices.Clone(tests), func(test results.Test) bool { return !keep(test) })
}

// maxDescribed is about what a small model's window can take several times.
const maxDescribed = 4500

// outsideNote takes the place of output that may quote files which a delegate cannot read.
const outsideNote = "[The output is not shown, since the check also runs outside your directory. " +
	"Run your own tests to see theirs.]"

// describe gives a delegate the first failed tests' own output.
// For the command, or a test without any, it gives the telling lines of all the output.
func (j *Judge) describe(r run, failed []results.Test) string {
	if len(failed) == 0 {
		return ""
	}
	var described strings.Builder
	needsExcerpt := slices.Contains(failed, results.Command)
	tests := filter(failed, isTest)
	for i, test := range tests {
		output := r.table.Output(test)
		if j.rules.HidesOutside && !strings.HasPrefix(r.table.File(test)+"/", j.rules.Below+"/") {
			output = ""
		}
		if i > 0 && described.Len()+len(output) > maxDescribed {
			fmt.Fprintf(&described, "Also failing: %s\n", list(fullNames(tests[i:])))
			break
		}
		needsExcerpt = needsExcerpt || output == "" && i == 0
		fmt.Fprintf(&described, "FAILED %s\n%s\n", fullName(test), output)
	}
	if needsExcerpt && j.rules.HidesOutside {
		described.WriteString(outsideNote)
	} else if needsExcerpt {
		described.WriteString(strings.Join(append(slices.Clone(r.Problems), r.Excerpt), "\n"))
	}
	return strings.TrimSpace(described.String())
}

// A version is one set of files to run the command on.
type version struct {
	// how describes it for the caller, after "Verifying".
	how       string
	variation changes.Variation
	// hasOldChecks is set if it has the old form of a check that the change has altered.
	hasOldChecks bool
	// again is nil until the whole suite is run on it a second time.
	again pending
}

// A pending waits for a run that has been started. It may be called again.
type pending func() (run, error)

// start runs the command beside whatever else the inquiry does.
func (q *inquiry) start(on *version, only wire.Selection, watch []wire.Path) pending {
	check := workcopy.Check{Command: q.line, Variation: on.variation, Only: only, Watch: watch}
	q.progress(fmt.Sprintf("Verifying%s: %s", on.how, text.Line(q.line, 200)))
	var result box.Verification
	var err error
	ended := make(chan struct{})
	q.running.Go(func() {
		defer close(ended)
		result, err = q.project.Test(q.ctx, q.work, check)
		// A fault of the check's own, such as a service that has died, says nothing of the change.
		if err != nil && q.ctx.Err() == nil && !box.WouldFailAgain(err) {
			q.progress("Verifying once more, since: " + text.Line(err.Error(), 200))
			result, err = q.project.Test(q.ctx, q.work, check)
		}
		if err != nil && q.ctx.Err() != nil {
			err = context.Cause(q.ctx)
		}
	})
	return sync.OnceValues(func() (run, error) {
		<-ended
		// Such a check may fail beside a runner that finds no tests.
		if on.hasOldChecks {
			return run{Verification: result, table: results.New(result.Tests, result.FailedOtherwise)}, err
		}
		return newRun(result), err
	})
}

// startAgain runs the whole suite on a version once more, at most.
func (q *inquiry) startAgain(on *version) pending {
	if on.again == nil {
		on.again = q.start(on, wire.Selection{}, q.watchedIn(on))
	}
	return on.again
}
