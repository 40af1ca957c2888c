package verdict

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/workcopy"
)

// An Exam judges work by tests that its delegate has not seen.
type Exam struct {
	// Line is the command.
	Line string
	// Hidden is laid over the work. A file that is absent there is removed.
	Hidden []patch.File
	// Inline has Rust files whose tests replace those in the work's, while its code stays.
	Inline []patch.File
	// Solved has the files that a known solution changes. Where those are checks, they count as much as the old ones.
	Solved []patch.File
}

// Decide gives the verdict on a copy's work. It also names the files that the work changes,
// and that are no tests but decide how those run.
func (e Exam) Decide(ctx context.Context, project workcopy.Checker, of workcopy.Copy) (_ Result, setup []string, _ error) {
	work, err := of.Work()
	if err != nil {
		return Result{}, nil, err
	}
	j := newJudge(project, e.Line, func(string) {})
	close(j.baselineKnown)
	j.solved = map[string]patch.File{}
	for _, file := range e.Solved {
		j.solved[file.Path] = file
	}
	j.hidden = slices.Clone(e.Hidden)
	for _, tests := range e.Inline {
		code := tests
		code.Content = project.ReadFile(tests.Path)
		if code.Content == "" {
			code.Mode = patch.Absent
		}
		if i := indexOf(work.Edits, tests.Path); i >= 0 {
			code = work.Edits[i].After
		}
		// A file that is gone has taken its tests along, which the verdict then says.
		if code.Mode.IsFile() {
			j.hidden = append(j.hidden, joined(code, tests))
		}
	}
	for _, file := range j.hidden {
		if i := indexOf(work.Edits, file.Path); i >= 0 {
			work.Edits = slices.Delete(work.Edits, i, i+1)
		}
	}
	change := checks.Sort(work.Edits, j.command)
	for _, part := range change.Parts {
		if part.Role == checks.Named || part.Role == checks.Setup {
			setup = append(setup, quoted(part.Path))
		}
	}
	result, err := j.decide(ctx, of, change)
	return result, setup, err
}

func indexOf(edits []changes.Edit, file string) int {
	return slices.IndexFunc(edits, func(edit changes.Edit) bool { return edit.Path == file })
}

// passesAsSolved runs a variation again, with a known solution's version of the checks that it has restored.
func (j *Judge) passesAsSolved(
	ctx context.Context, work workcopy.Copy, variation changes.Variation, restored []checks.Part,
) (bool, error) {
	before := len(variation.With)
	for _, part := range restored {
		solved, found := j.solved[part.Path]
		if found && part.Role == checks.Mixed {
			solved = joined(part.After, solved)
		}
		if found {
			variation.With = append(variation.With, solved)
		}
	}
	if len(variation.With) == before {
		return false, nil
	}
	run, err := j.run(ctx, work, variation, " with the solution's tests")
	return err == nil && run.Code == 0, err
}
