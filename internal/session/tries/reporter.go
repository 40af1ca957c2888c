package tries

import (
	"context"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
)

// reporter is a try as its delegate sees it: a delegate.Reporter.
type reporter struct{ try *try }

func (r reporter) Notice(text string)                { r.try.run.Log.Notice(text) }
func (r reporter) Progress(line string)              { r.try.run.Progress(line) }
func (r reporter) Stop(err error)                    { r.try.stop(err) }
func (r reporter) News() string                      { return r.try.news() }
func (r reporter) Review(ctx context.Context) string { return r.try.review(ctx) }
func (r reporter) SpentElsewhere() float64           { return r.try.run.costBesides(r.try) }

func (r reporter) Overtime(ended context.Context) (context.Context, context.CancelFunc) {
	return r.try.overtime(ended)
}

func (r reporter) Step(step report.Step) {
	t := r.try
	t.run.mu.Lock()
	if step.Kind == report.Replied {
		t.outage = ""
	}
	if step.Kind == report.RequestFailed && step.Failed {
		t.outage = step.Text
	}
	if step.Kind == report.ToolFinished {
		t.handiwork.Note(step.Tool, step.Arguments, step.Command)
	}
	t.run.mu.Unlock()
	// An agent CLI's changes are recorded only when it next asks its model.
	if step.Kind == report.ToolFinished || step.Kind == report.Replied {
		t.keepIfAtWork()
	}
	t.run.Log.Step(t.number, step)
}

func (r reporter) Spent(turns int, used report.Usage) {
	t := r.try
	t.run.update(func() {
		if !t.ended {
			t.turns = turns
			t.used = used
		}
	})
}

// conversation is the caller as one try's delegate sees it: a delegate.Session.
type conversation struct {
	Caller
	try *try
}

// Steers refuses later ones only if no other try could hear them.
func (c conversation) Steers(last bool) []string {
	isLastTry := c.try.run.makesOneTry() || c.try.grade() == store.Passed
	return c.Caller.Steers(c.try.number, last && isLastTry)
}

// Ask parks the delegate until the caller answers. Meanwhile it holds no slot, and takes none of the time.
func (c conversation) Ask(ctx context.Context, question delegate.Question) (string, error) {
	t := c.try
	t.run.clock.pause()
	defer t.run.clock.resume()
	t.release()
	answer, err := c.Caller.Ask(ctx, question)
	if err != nil {
		return "", err
	}
	return answer, t.takeSlot(ctx)
}
