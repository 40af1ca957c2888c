// Package verdict runs a verify command on a delegate's change, and says whether the result can be trusted.
// Every run has a new container, with the project and nothing of the delegate's but what an apply would write.
package verdict

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// outputTail is how much of the command's output a result holds.
const outputTail = 1500

// A Judge gives the verdicts of one delegation. Its methods may be called concurrently.
type Judge struct {
	host *host.Host
	// config describes the delegate's sandbox, without its layer.
	config  box.Config
	line    string
	command checks.Command
	// originals is set in mode read-write, where no layer keeps the files as they were.
	originals originals
	// hidden and solved are an Exam's.
	hidden []patch.File
	solved map[string]patch.File

	// baseline may be read once baselineKnown is closed.
	baseline      Baseline
	baselineKnown chan struct{}
	stop          context.CancelFunc
	running       sync.WaitGroup
}

// Start returns a judge, which runs the command on the project as it is while the delegate works. The caller must call Close.
// In mode read-write it returns only once it has a copy of the project for that.
func Start(ctx context.Context, h *host.Host, config box.Config, line string) *Judge {
	j := newJudge(h, config, line)
	if root, err := os.OpenRoot(config.Dir); err == nil {
		defer root.Close()
		read := func(file string) string { return readSmall(root, file) }
		j.command = checks.ReadCommand(line, workdir.Inside(config.Dir), read)
		if j.direct() {
			j.originals = keepOriginals(root, j.command)
		}
	}
	ctx, j.stop = context.WithCancel(ctx)
	copied := make(chan struct{})
	j.running.Go(func() {
		defer close(j.baselineKnown)
		j.baseline = j.findBaseline(ctx, sync.OnceFunc(func() { close(copied) }))
	})
	if j.direct() {
		<-copied
	}
	return j
}

func newJudge(h *host.Host, config box.Config, line string) *Judge {
	config.Layer = ""
	config.Policy.Limits.CommandTimeout = box.VerifyTimeout(config.Policy)
	return &Judge{host: h, config: config, line: line, baselineKnown: make(chan struct{})}
}

// direct reports whether the delegate writes to the project itself.
func (j *Judge) direct() bool { return j.config.Policy.Mode == policy.ReadWrite }

// Close ends the run on the unchanged project, if that is still under way.
func (j *Judge) Close() {
	j.stop()
	j.running.Wait()
}

// Work is what a delegate has changed.
type Work struct {
	// Layer is the directory of the staged changes. In mode read-write it is empty.
	Layer string
	Edits []changes.Edit
	// Revision differs whenever the changes do.
	Revision string
}

// Staged returns the work that a layer holds.
func Staged(layer changes.Layer) (Work, error) {
	edits, revision, err := layer.Edits()
	return Work{Layer: layer.Dir, Edits: edits, Revision: revision}, err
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
func (j *Judge) Decide(ctx context.Context, work Work) Result {
	change := checks.Sort(work.Edits, j.command)
	j.flagNamed(work, change)
	result, _ := j.decide(ctx, work, change) // it has the reason
	return result
}

// decide returns an error beside a result that is NotRun.
func (j *Judge) decide(ctx context.Context, work Work, change checks.Change) (Result, error) {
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
	doubt, err := j.findDoubt(ctx, work, change, baseline)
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

// flagNamed lets a review flag the files that only the command shows to be checks.
func (j *Judge) flagNamed(work Work, change checks.Change) {
	if work.Layer == "" {
		return
	}
	var named []wire.Path
	for _, part := range change.Parts {
		if part.Role == checks.Named {
			named = append(named, wire.Path(part.Path))
		}
	}
	j.host.LogCleanUp("flag the files that verify names", changes.At(j.host.Env, work.Layer).MarkChecks(named))
}

// run runs the command on a variation of the work, which how describes.
func (j *Judge) run(ctx context.Context, work Work, variation changes.Variation, how string) (box.Verification, error) {
	config := j.config
	config.Layer = work.Layer
	config.Variation = variation
	config.Variation.With = slices.Concat(variation.With, j.hidden)
	if config.Progress != nil {
		config.Progress(fmt.Sprintf("Verifying%s: %s", how, text.Line(j.line, 200)))
	}
	run, err := box.Verify(ctx, j.host, config, j.line, 0, nil)
	if err != nil && ctx.Err() != nil {
		return run, context.Cause(ctx)
	}
	return run, err
}
