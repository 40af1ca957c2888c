package tries

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
)

// A script is all that one try's delegate does.
type script func(d *player) error

// A player is a delegate that follows a script, in a working copy in memory.
type player struct {
	scene    *scene
	number   int
	script   script
	ctx      context.Context
	reporter delegate.Reporter
	session  delegate.Session
	turns    int
}

func (d *player) Prepare(context.Context, delegate.Reporter) (delegate.Needs, error) {
	return delegate.Needs{Sandbox: true}, nil
}

func (d *player) Work(ctx context.Context, _ *box.Sandbox, r delegate.Reporter, s delegate.Session) (report.Result, error) {
	d.ctx, d.reporter, d.session = ctx, r, s
	err := d.script(d)
	return report.Result{Answer: fmt.Sprint("answer ", d.number), Usage: d.used()}, err
}

// used makes each turn cost a dollar.
func (d *player) used() report.Usage { return report.Usage{CostUSD: new(float64(d.turns))} }

// turn takes a second, and then writes the files.
func (d *player) turn(files Files) error {
	if err := sleep(d.ctx, time.Second); err != nil {
		return err
	}
	d.turns++
	d.reporter.Spent(d.turns, d.used())
	d.reporter.Step(report.Step{Kind: report.Replied})
	d.scene.project.Try(d.number).Write(files)
	d.reporter.Step(report.Step{Kind: report.ToolFinished})
	return nil
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// writes answers after each set of files, for as long as it is sent back. It repeats the last.
func writes(rounds ...Files) script {
	return func(d *player) error {
		for i := 0; ; i++ {
			if err := d.turn(rounds[min(i, len(rounds)-1)]); err != nil {
				return err
			}
			if d.reporter.Review(d.ctx) == "" {
				return nil
			}
		}
	}
}

// breaksOff writes the files, and then fails.
func breaksOff(files Files, failure error) script {
	return func(d *player) error { return cmp.Or(d.turn(files), failure) }
}

// hangs writes the files, if there are any, and then never answers.
func hangs(files Files) script {
	return func(d *player) error {
		if files != nil {
			_ = d.turn(files) // the sleep reports an end
		}
		return sleep(d.ctx, 24*time.Hour)
	}
}

var (
	right     = Files{"answer": "42\n"}
	alsoWrong = Files{"answer": "40\n"}
	wrong     = Files{"answer": "41\n", "litter": "l\n"}
)

// A scene is a delegation whose verify wants the answer 42 and takes two seconds. It is its own log and caller.
type scene struct {
	Plan
	project *memcopy.Project
	scripts []script
	slots   chan struct{}
	ctx     context.Context
	abort   func()

	mu                         sync.Mutex
	states                     []store.Try
	notices, repairs, accounts []string
	keeps                      string
}

// newScene gives each try the next script. Those after the attempts are backends that may take over.
func newScene(attempts int, scripts ...script) *scene {
	s := &scene{scripts: scripts, slots: make(chan struct{}, 16), project: &memcopy.Project{Files: Files{"answer": "0\n"}}}
	s.project.Command = func(ctx context.Context, files memcopy.Files) (int, string) {
		if sleep(ctx, 2*time.Second) != nil || files["answer"] != "42\n" {
			return 1, "FAIL: the answer is " + files["answer"]
		}
		return 0, "ok"
	}
	s.Plan = Plan{Verify: "check", VerifyAsked: true, Attempts: attempts, Log: s, Caller: s, Progress: func(string) {}}
	s.Debug = slog.New(slog.DiscardHandler)
	for i := attempts; i < len(scripts); i++ {
		s.Escalate = append(s.Escalate, fmt.Sprint("backend", i))
	}
	ctx, abort := context.WithCancelCause(context.Background())
	s.ctx, s.abort = ctx, func() { abort(ending.ErrAborted) }
	return s
}

func (s *scene) worker(number int) Worker {
	w := Worker{Delegate: &player{scene: s, number: number, script: s.scripts[number-1]}}
	w.Model = fmt.Sprint("model", number)
	w.TakeSlot = func(ctx context.Context) (func(), error) {
		select {
		case s.slots <- struct{}{}:
			return func() { <-s.slots }, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return w
}

func (s *scene) run() (result Result) {
	s.Project, s.Checker, s.First, s.keeps = s.project, s.project, s.worker(1), "model1"
	s.Another = func(_ context.Context, _ int, account string) (Worker, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accounts = append(s.accounts, account)
		return s.worker(len(s.states) + 1), nil
	}
	Run(s.ctx, s.Plan, func(r Result) { result = r })
	return result
}

// kept returns the files that would remain if the process died now.
func (s *scene) kept() Files {
	kept, _ := s.project.Kept()
	return kept.(*memcopy.Copy).Files()
}

// outline describes each try: its ending, its verdict and its repairs.
func (s *scene) outline() string {
	var lines []string
	for _, t := range s.states {
		lines = append(lines, strings.Replace(fmt.Sprint(t.Ending, " ", t.Verdict, " ", t.Repairs, " ", t.Kept), " false", "", 1))
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), "true", "kept")
}

func (s *scene) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *scene) Step(int, report.Step)     {}
func (s *scene) Notice(text string)        { s.note(func() { s.notices = append(s.notices, text) }) }
func (s *scene) Tally(states []store.Try)  { s.note(func() { s.states = states }) }
func (s *scene) Keeps(w Worker)            { s.note(func() { s.keeps = w.Model }) }
func (s *scene) Steers(int, bool) []string { return nil }

func (s *scene) TryChanged(_ int, repair string) {
	if repair != "" {
		s.note(func() { s.repairs = append(s.repairs, repair) })
	}
}

// Ask takes an hour.
func (s *scene) Ask(ctx context.Context, _ delegate.Question) (string, error) {
	return "yes", sleep(ctx, time.Hour)
}

func (s *scene) History(context.Context) (delegate.History, error) { return delegate.History{}, nil }
func (s *scene) Bookmark(context.Context) (report.Bookmark, error) { return report.Bookmark{}, nil }

// inBubble runs a test on simulated time.
func inBubble(t *testing.T, test func(t *testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}
