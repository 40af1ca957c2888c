package loop

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

// A task advances while its calls bring something new, or while the model waits for a command in the background.

const (
	warnAfter = 3
	stopAfter = 5

	// A model that waits is held back for a part of the time so far, since each look costs a turn.
	shortestPause = 300 * time.Millisecond
	longestPause  = 20 * time.Second
	// idlePatience is how long it may wait for a command that neither prints nor computes.
	idlePatience = 10 * time.Minute

	repetitionWarning = "\n[You have repeated the same calls with the same results. " +
		"Do something else, or give your final answer; otherwise the task will be stopped.]"
)

var errRepetition = fmt.Errorf("stopped for %w: the model made the same calls with the same results %d times, "+
	"despite a warning; reword the task, or use a stronger model", report.ErrRepetition, stopAfter)

// A digest stands for a call and its result.
type digest = [sha256.Size]byte

// progress notices turns that bring nothing new.
type progress struct {
	// turn has this turn's calls, and seen all of the task's.
	turn []report.Step
	seen map[digest]bool
	// again counts how often each call has come back since the last one that was new.
	again map[digest]int
	// repeats is how often the most repeated of those has come.
	repeats int
	// waitingSince is when the model began to wait, and busyAt when the command was last seen at work.
	waitingSince, busyAt time.Time
}

// varies matches what differs between two runs of anything: times, durations, addresses and temporary names.
var varies = text.Pattern(`\b\d\d:\d\d:\d\d(?:[.,]\d+)?|T\d\d:\d\d:[\d.]+|\b\d+m[\d.]+s\b|` +
	`\b\d+(?:\.\d+)? ?(?:[nµum]?s|sec|secs|seconds?)\b|\b0x[0-9a-f]{6,}|(?i:duration_ms|pid|seed)[ :=]+[\d.]+|` +
	`/tmp/(?:tmp|go-build|Test|pytest-)[\w/-]+|/\.paddock/logs/\d+`)

func digestOf(call report.Step) digest {
	result := varies().ReplaceAllString(call.Text, "")
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %s", call.Tool, model.Arguments(call.Arguments).Sorted(), result))
}

// bringsNews reports whether any of the turn's calls, with its result, has not been seen before.
func (p *progress) bringsNews(digests []digest) (isNew bool) {
	if p.seen == nil {
		p.seen = map[digest]bool{}
	}
	for _, d := range digests {
		isNew = isNew || !p.seen[d]
		p.seen[d] = true
	}
	return isNew
}

// endTurn judges the turn whose calls have all been added, and returns a warning for the model or "".
func (l *loop) endTurn(ctx context.Context) (warning string) {
	p := &l.progress
	defer func() { p.turn = nil }()
	var digests []digest
	for _, call := range p.turn {
		digests = append(digests, digestOf(call))
	}
	if p.bringsNews(digests) {
		*p = progress{seen: p.seen, again: map[digest]int{}}
		return ""
	}
	if l.waitsForAJob(ctx) {
		return ""
	}
	before := p.repeats
	for i, d := range digests {
		if !slices.Contains(digests[:i], d) {
			p.again[d]++
			p.repeats = max(p.repeats, 1+p.again[d])
		}
	}
	if before < warnAfter && p.repeats >= warnAfter {
		return repetitionWarning
	}
	return ""
}

// looksAtAJob matches a call with which a model waits for a command that may have nothing to compute.
var looksAtAJob = text.Pattern(`/\.paddock/logs/|\b(?:sleep|wait|ps|pgrep|jobs|tail|kill -0)\b|\.(?:log|out)\b`)

// waitsForAJob reports whether a turn that brought nothing new was a look at a command that is still running.
// It lets some time pass meanwhile, so that the next look is worth its turn.
func (l *loop) waitsForAJob(ctx context.Context) bool {
	p := &l.progress
	box, canWatch := l.task.Sandbox.(jobWatcher)
	if !canWatch || slices.ContainsFunc(p.turn, func(call report.Step) bool { return writesAFile(call.Tool) }) {
		return false
	}
	if p.waitingSince.IsZero() {
		p.waitingSince = time.Now()
		p.busyAt = p.waitingSince
	}
	running, busy, _ := box.WatchJobs(ctx, min(max(time.Since(p.waitingSince)/2, shortestPause), longestPause))
	if busy {
		p.busyAt = time.Now()
	}
	looks := slices.ContainsFunc(p.turn, func(call report.Step) bool { return looksAtAJob().MatchString(call.Arguments) })
	return busy || running && looks && time.Since(p.busyAt) < idlePatience
}
