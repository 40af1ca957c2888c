// Package verdict runs a verify command on a delegate's change, and says whether the result can be trusted.
// Every run has a new container, with the project and nothing of the delegate's but what an apply would write.
//
// The baseline, which is each test's result without the change, is taken while the delegate works. A verdict then needs
// up to three runs, side by side:
//
//   - The whole suite on the change. It also shows which of the changed files the tests open.
//   - The change's tests on the old code. A test counts as fixed only if it fails there.
//   - The old tests on the new code. If one fails there, the change passes only because it has changed that test.
//
// The last two run only the tests that the change bears on. A result that would count against the change is checked by
// running it again. Package results compares the runs, and package checks reads the change.
package verdict

import (
	"context"
	"path"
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

// outputTail is how much of the command's output a result holds.
const outputTail = 1500

// A Judge gives the verdicts of one delegation. Its methods may be called concurrently.
type Judge struct {
	project  workcopy.Checker
	rules    workcopy.Rules
	known    results.Known
	progress func(line string)
	line     string
	command  checks.Command
	// exam is nil unless the judge is an Exam's.
	exam *examFiles

	// These may be read once baselineKnown is closed.
	baseline      workcopy.Baseline
	baselineErr   error
	baselineKnown chan struct{}
	stop          context.CancelFunc
}

// Start returns a judge, which runs the command on the project as it is while the delegate works. The caller must call Close.
// It returns once the delegate's work can no longer affect that run.
func Start(ctx context.Context, project workcopy.Checker, line string, progress func(line string)) *Judge {
	return start(ctx, project, line, progress, nil)
}

func start(ctx context.Context, project workcopy.Checker, line string, progress func(line string), exam *examFiles) *Judge {
	j := newJudge(project, line, progress)
	j.exam = exam
	j.startBaseline(ctx)
	return j
}

func newJudge(project workcopy.Checker, line string, progress func(line string)) *Judge {
	j := &Judge{project: project, rules: project.Rules(), progress: progress, line: line}
	j.known = results.NewKnown(j.rules.KnownFailures)
	j.command = checks.ReadCommand(line, j.rules.Dir, project.ReadFile)
	return j
}

func (j *Judge) startBaseline(ctx context.Context) {
	j.baselineKnown = make(chan struct{})
	ctx, j.stop = context.WithCancel(ctx)
	isolated := make(chan struct{})
	go func() {
		defer close(j.baselineKnown)
		isolate := sync.OnceFunc(func() { close(isolated) })
		j.baseline, j.baselineErr = j.project.Baseline(ctx, j.line, j.exam.overOldCode(), isolate)
	}()
	<-isolated
}

// Below returns where the working directory lies in the one in which the command runs. It is "." if they are the same.
func (j *Judge) Below() string { return j.rules.Below }

// Before is what a delegate should know of the command's run without its changes.
type Before struct {
	// ExitCode is nil if that has not ended, or could not be run.
	ExitCode *int
	// Failure describes what fails. It is empty if nothing does that counts.
	Failure string
}

// Before returns it, and whether that run has ended.
func (j *Judge) Before() (_ Before, ended bool) {
	select {
	case <-j.baselineKnown:
	default:
		return Before{}, false
	}
	if j.baselineErr != nil {
		return Before{}, true
	}
	baseline := newRun(j.baseline.Verification)
	return Before{ExitCode: &baseline.Code, Failure: j.describe(baseline, baseline.failures(j.known))}, true
}

// AwaitBefore waits for it, for as long as ctx lasts.
func (j *Judge) AwaitBefore(ctx context.Context) Before {
	select {
	case <-j.baselineKnown:
	case <-ctx.Done():
	}
	before, _ := j.Before()
	return before
}

// Close ends the run on the unchanged project, if that is still under way.
func (j *Judge) Close() {
	j.stop()
	<-j.baselineKnown
}

// Result is a verdict, with what a delegate needs to know to do better.
type Result struct {
	store.Verification
	// Failure describes what fails, with the tests' own output.
	Failure string
	// Gap is something that the delegate could do for the check to say more, or "".
	Gap string
	// Report is the start and the end of the output.
	Report string
}

// NotRun returns the result for a command that was not run, with or without the change.
func NotRun(line, reason string) Result {
	reason = text.Clip(reason, outputTail)
	return Result{Verification: store.Verification{
		Command: text.Clip(line, outputTail),
		Output:  "not run: " + reason,
		Verdict: store.NotRun,
		Before:  &store.Before{},
		Tests:   &store.Tests{},
		Reason:  reason,
	}}
}

// NotRun returns the result for a command that was not run on the change.
func (j *Judge) NotRun(reason string) Result {
	result := NotRun(j.line, reason)
	before, _ := j.Before()
	result.Before.ExitCode = before.ExitCode
	return result
}

// Unfinished returns the result for the same change, if its delegate has been stopped before its end.
// The tests cannot know what is left to do, so that is never Passed.
func (r Result) Unfinished(why string) Result {
	r.Verification.Unfinished = true
	if r.Verdict == store.Passed && r.Tests.Fixed.Count > 0 {
		r.Verdict = store.Improved
	} else if r.Verdict == store.Passed {
		r.Verdict = store.Untested
	}
	if r.Reason == "" && r.Verdict != store.Failing {
		r.Reason = "the work is unfinished: " + text.Line(why, 200)
	}
	return r
}

// A Submission is a delegate's work. Its paths start at the working directory.
type Submission struct {
	Copy      workcopy.Copy
	Edits     []changes.Edit
	Generated changes.Generated
	// Edited lists those of the generated files that the delegate has written by hand.
	Edited []string
}

// Decide gives the verdict.
func (j *Judge) Decide(ctx context.Context, work Submission) Result {
	change := checks.Sort(j.fromCommandDir(work.Edits), j.command)
	// Only the command shows that these are checks.
	var named []wire.Path
	for i, part := range change.Parts {
		if part.Role == checks.Named {
			named = append(named, wire.Path(work.Edits[i].Path))
		}
	}
	_ = j.project.FlagChecks(work.Copy, named) // the verdict names them too, if they matter
	record := j.project.BeginCheck(work.Copy)
	result, _ := j.decide(ctx, work.Copy, change, j.generatedIn(work)) // it has the reason
	record(result.Checked(j.line, work.Edited), work.Generated)
	return result
}

// Checked returns what a layer keeps of the verdict that a command has given. Edited is described at Submission.
func (r Result) Checked(line string, edited []string) changes.Checked {
	return changes.Checked{Command: line, Verdict: string(r.Verdict), Breaks: r.Tests.Broken.Count > 0, Edited: edited}
}

// fromCommandDir returns edits with paths that start where the command runs.
func (j *Judge) fromCommandDir(edits []changes.Edit) []changes.Edit {
	edits = slices.Clone(edits)
	for i := range edits {
		edit := &edits[i]
		edit.Path = path.Join(j.rules.Below, edit.Path)
		edit.Before.Path = edit.Path
		edit.After.Path = edit.Path
	}
	return edits
}

// ignoredFiles is what a submission has done to the user's ignored files. Its paths start where the command runs.
type ignoredFiles struct {
	changes.Generated
	// edited lists those that are left out of that. An edit by hand would be lost as soon as the user generates the file.
	edited []string
}

func (j *Judge) generatedIn(work Submission) (ignored ignoredFiles) {
	// In mode read-write the project has the edit.
	isWritten := len(work.Generated.Earlier) > 0
	for _, file := range work.Generated.Files {
		isEdited := !isWritten && slices.Contains(work.Edited, file.Path)
		file.Path = path.Join(j.rules.Below, file.Path)
		if isEdited {
			ignored.edited = append(ignored.edited, file.Path)
		} else {
			ignored.Files = append(ignored.Files, file)
		}
	}
	for _, file := range work.Generated.Earlier {
		file.Path = path.Join(j.rules.Below, file.Path)
		ignored.Earlier = append(ignored.Earlier, file)
	}
	ignored.Order = map[string]int64{}
	for file, order := range work.Generated.Order {
		ignored.Order[path.Join(j.rules.Below, file)] = order
	}
	return ignored
}
