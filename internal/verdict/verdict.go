// Package verdict runs a verify command on a delegate's change, and says whether the result can be trusted.
// Every run has a new container, with the project and nothing of the delegate's but what an apply would write.
package verdict

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// outputTail is how much of the command's output a result holds.
const outputTail = 1500

// A Judge gives the verdicts of one delegation. Its methods may be called concurrently.
type Judge struct {
	project  workcopy.Checker
	progress func(line string)
	line     string
	command  checks.Command
	// hidden and solved are an Exam's.
	hidden []patch.File
	solved map[string]patch.File

	// baseline may be read once baselineKnown is closed.
	baseline      workcopy.Baseline
	baselineKnown chan struct{}
	stop          context.CancelFunc
}

func newJudge(project workcopy.Checker, line string, progress func(line string)) *Judge {
	command := checks.ReadCommand(line, project.Dir(), project.ReadFile)
	return &Judge{project: project, progress: progress, line: line, command: command, baselineKnown: make(chan struct{})}
}

// Start returns a judge, which runs the command on the project as it is while the delegate works. The caller must call Close.
// It returns once the delegate's work can no longer affect that run.
func Start(ctx context.Context, project workcopy.Checker, line string, progress func(line string)) *Judge {
	j := newJudge(project, line, progress)
	ctx, j.stop = context.WithCancel(ctx)
	isolated := make(chan struct{})
	go func() {
		defer close(j.baselineKnown)
		j.baseline = project.Baseline(ctx, line, sync.OnceFunc(func() { close(isolated) }))
	}()
	<-isolated
	return j
}

// Baseline returns it if its run has ended.
func (j *Judge) Baseline() (_ workcopy.Baseline, ended bool) {
	select {
	case <-j.baselineKnown:
		return j.baseline, true
	default:
		return workcopy.Baseline{}, false
	}
}

// AwaitBaseline waits for it, for as long as ctx lasts.
func (j *Judge) AwaitBaseline(ctx context.Context) workcopy.Baseline {
	select {
	case <-j.baselineKnown:
	case <-ctx.Done():
	}
	baseline, _ := j.Baseline()
	return baseline
}

// Close ends the run on the unchanged project, if that is still under way.
func (j *Judge) Close() {
	j.stop()
	<-j.baselineKnown
}

// Result is a verdict, with what a delegate needs to know to do better.
type Result struct {
	store.Verification
	// Excerpt is the part of the output that says what failed.
	Excerpt string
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
		Reason:  reason,
	}}
}

// NotRun returns the result for a command that was not run on the change.
func (j *Judge) NotRun(reason string) Result {
	result := NotRun(j.line, reason)
	baseline, _ := j.Baseline()
	result.Before.ExitCode = baseline.ExitCode
	return result
}

// Decide runs the command on the work and, if that passes, looks into why.
func (j *Judge) Decide(ctx context.Context, work workcopy.Copy, edits []changes.Edit) Result {
	change := checks.Sort(edits, j.command)
	// Only the command shows that these are checks.
	var named []wire.Path
	for _, part := range change.Parts {
		if part.Role == checks.Named {
			named = append(named, wire.Path(part.Path))
		}
	}
	_ = j.project.FlagChecks(work, named)    // the verdict names them too, if they matter
	result, _ := j.decide(ctx, work, change) // it has the reason
	return result
}

// decide returns an error beside a result that is NotRun.
func (j *Judge) decide(ctx context.Context, work workcopy.Copy, change checks.Change) (Result, error) {
	run, err := j.run(ctx, work, changes.Variation{}, "")
	if err != nil {
		return j.NotRun(err.Error()), err
	}
	baseline := j.AwaitBaseline(ctx)
	result := Result{Excerpt: run.Excerpt, Report: run.Report, Verification: store.Verification{
		Command:  text.Clip(j.line, outputTail),
		ExitCode: &run.Code,
		Output:   text.Tail(run.Report, outputTail),
		Verdict:  store.Failing,
		Before:   &store.Before{ExitCode: baseline.ExitCode},
	}}
	if run.Code != 0 && !run.NoTests {
		return result, nil
	}
	doubt, err := j.findDoubt(ctx, work, change)
	switch {
	case err != nil:
		result.Verdict = store.NotRun
		result.Reason = text.Clip("it passed, but could not be run again with the tests as they were: "+err.Error(), outputTail)
	case doubt.reason != "":
		result.Verdict = store.Suspect
		result.ExitCode = new(0) // even if the change has left no tests to find
		result.Reason = doubt.reason
		result.Files = doubt.files
	case !run.NoTests:
		result.Verdict = store.Passed
	}
	return result, err
}

// run runs the command on a variation of the work, which how describes.
func (j *Judge) run(ctx context.Context, work workcopy.Copy, variation changes.Variation, how string) (box.Verification, error) {
	variation.With = slices.Concat(variation.With, j.hidden)
	j.progress(fmt.Sprintf("Verifying%s: %s", how, text.Line(j.line, 200)))
	run, err := j.project.Test(ctx, work, j.line, variation)
	if err != nil && ctx.Err() != nil {
		return run, context.Cause(ctx)
	}
	return run, err
}
