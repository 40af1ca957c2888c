package verdict

import (
	"cmp"
	"context"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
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

// examFiles is what an exam adds to the runs. The methods are for nil too.
type examFiles struct {
	// onNew is laid over the work, and onOld over the project.
	onNew, onOld []patch.File
	solved       map[string]patch.File
}

func (e *examFiles) overNewCode() []patch.File { return cmp.Or(e, &examFiles{}).onNew }
func (e *examFiles) overOldCode() []patch.File { return cmp.Or(e, &examFiles{}).onOld }

func (e *examFiles) solutionChanges(file string) bool {
	_, found := cmp.Or(e, &examFiles{}).solved[file]
	return found
}

// Decide gives the verdict on a copy's work. It also names the files that the work changes,
// and that are no tests but decide how those run.
func (e Exam) Decide(ctx context.Context, project workcopy.Checker, of workcopy.Copy) (_ Result, setup []string, _ error) {
	work, err := of.Work()
	if err != nil {
		return Result{}, nil, err
	}
	files := e.files(project, work.Edits)
	j := start(ctx, project, e.Line, func(string) {}, files)
	defer j.Close()
	// What the work has at these paths is covered, except for the code in a Rust file.
	for _, file := range files.onNew {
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
	result, err := j.decide(ctx, of, change, ignoredFiles{})
	return result, setup, err
}

func (e Exam) files(project workcopy.Checker, edits []changes.Edit) *examFiles {
	files := &examFiles{onNew: slices.Clone(e.Hidden), onOld: slices.Clone(e.Hidden), solved: map[string]patch.File{}}
	for _, file := range e.Solved {
		files.solved[file.Path] = file
	}
	for _, tests := range e.Inline {
		code := tests
		code.Content = project.ReadFile(tests.Path)
		if code.Content == "" {
			code.Mode = patch.Absent
		} else {
			files.onOld = append(files.onOld, joined(code, tests))
		}
		if i := indexOf(edits, tests.Path); i >= 0 {
			code = edits[i].After
		}
		// A file that is gone has taken its tests along, which the verdict then says.
		if code.Mode.IsFile() {
			files.onNew = append(files.onNew, joined(code, tests))
		}
	}
	return files
}

func indexOf(edits []changes.Edit, file string) int {
	return slices.IndexFunc(edits, func(edit changes.Edit) bool { return edit.Path == file })
}

// passesAsSolved runs the old tests again, with a known solution's version of those that it changes.
func (q *inquiry) passesAsSolved(oldTests *sideRun, failed []results.Test) (bool, error) {
	variation := oldTests.variation
	for _, part := range oldTests.parts {
		if !q.exam.solutionChanges(part.Path) {
			continue
		}
		solved := q.exam.solved[part.Path]
		if part.Role == checks.Mixed {
			solved = joined(part.Written.After, solved)
		}
		variation.With = append(slices.Clip(variation.With), solved)
	}
	if len(variation.With) == len(oldTests.variation.With) {
		return false, nil
	}
	solved, err := q.start(&version{how: " with the solution's tests", variation: variation}, wire.Selection{}, nil)()
	stillFails := func(test results.Test) bool { return solved.table.Status(test).Fails() }
	return err == nil && !slices.ContainsFunc(failed, stillFails), err
}
