package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/model/format"
)

const (
	// maxOverflows bounds the compactions for one turn. Each assumes a smaller window.
	maxOverflows = 4
	// shortestOverflow is the fewest tokens that any model's window could be too small for.
	shortestOverflow = 2048
)

// endpointError matches report.ErrEndpoint, and adds nothing to the text.
type endpointError struct{ error }

func (e endpointError) Unwrap() []error {
	if errors.As(e.error, new(*client.OverflowError)) {
		return []error{e.error, report.ErrEndpoint, report.ErrContext}
	}
	return []error{e.error, report.ErrEndpoint}
}

func (l *loop) newClient(ctx context.Context) *client.Client {
	attempted := func(attempt client.Attempt) error {
		if attempt.Err == nil || attempt.Usage != nil {
			l.meter.add(attempt.Usage)
		}
		if attempt.Malformed {
			l.result.MalformedCalls++
		}
		if attempt.Err != nil && ctx.Err() == nil {
			l.observe(report.Step{Kind: report.RequestFailed, Text: attempt.Err.Error(), Failed: attempt.Unavailable})
		}
		return l.checkCost()
	}
	return &client.Client{Backend: l.task.Backend, Attempted: attempted, Log: l.task.Log}
}

func (l *loop) checkCost() error {
	spent := l.task.Supervisor.SpentElsewhere()
	if own := l.meter.total.CostUSD; own != nil {
		spent += *own
	}
	budget := l.task.MaxCostUSD
	switch {
	case budget > 0 && l.meter.unpriced:
		return endpointError{fmt.Errorf("max_cost_usd cannot be kept, since the cost of model %q is unknown; "+
			"give it a price in pricing.json, on an endpoint that reports usage", l.task.Backend.Model)}
	case budget > 0 && spent >= budget:
		return report.OutOfMoney(budget)
	}
	return nil
}

// complete makes a request, if the budget allows one.
func (l *loop) complete(ctx context.Context, messages []model.Message, tools []model.Tool) (model.Reply, error) {
	if err := l.checkCost(); err != nil {
		return model.Reply{}, err
	}
	complete := l.client.Complete
	if l.endings.mustCall {
		complete = l.client.CompleteWithCall
	}
	reply, err := complete(ctx, messages, tools)
	useless, _ := errors.AsType[client.UselessError](err)
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, report.ErrMaxCost), useless.Kind == format.Miswritten:
		return reply, err
	case useless.Kind == format.Runaway:
		return reply, fmt.Errorf("stopped for %w: %w", report.ErrRepetition, err)
	}
	return reply, endpointError{err}
}

// ask gets the model's next turn, and adds it to the conversation.
func (l *loop) ask(ctx context.Context) (model.Reply, error) {
	tools := definitions(l.tools)
	reply, err := l.completeWithinWindow(ctx, tools)
	l.endings.mustCall = false
	if err != nil {
		return reply, err
	}
	l.tellOfPictures()
	l.window.measured(model.Size(l.messages, tools), reply.Usage)
	l.result.Iterations++
	said, thought := reply.Message.Words()
	l.append(reply.Message, report.Step{Kind: report.Replied, Text: said, Reasoning: thought})
	if l.meter.unpriced {
		return reply, l.checkCost()
	}
	return reply, nil
}

// completeWithinWindow compacts the conversation if it looks too long, and again each time that it proves to be.
func (l *loop) completeWithinWindow(ctx context.Context, tools []model.Tool) (model.Reply, error) {
	isFull := func() bool { return l.window.full(model.Size(l.messages, tools)) }
	l.dropPictures(client.MaxPictures, always)
	l.dropPictures(1, isFull)
	if isFull() {
		if _, err := l.compact(ctx); err != nil {
			return model.Reply{}, err
		}
	}
	reply, err := l.complete(ctx, l.messages, tools)
	if errors.As(err, new(client.UnexplainedError)) {
		reply, err = l.retryShorter(ctx, tools, err)
	}
	for range maxOverflows {
		overflow, ok := errors.AsType[*client.OverflowError](err)
		if !ok {
			break
		}
		if overflow.Silent {
			l.observe(report.Step{Kind: report.Noticed, Text: overflow.Error()})
		}
		l.window.overflowed(model.Size(l.messages, tools), overflow.Window)
		shorter := l.dropPictures(1, always)
		if !shorter {
			var errCompact error
			shorter, errCompact = l.compact(ctx)
			if errCompact != nil {
				return reply, errCompact
			}
		}
		if !shorter {
			return reply, fmt.Errorf("%w; the task alone fills the model's context, so shorten it or use a larger window", err)
		}
		reply, err = l.complete(ctx, l.messages, tools)
	}
	return reply, err
}

// retryShorter takes the refusal of a long request for an overflow, once. The conversation stays whole unless that helps.
func (l *loop) retryShorter(ctx context.Context, tools []model.Tool, refusal error) (model.Reply, error) {
	size := model.Size(l.messages, tools)
	if l.window.estimate(size) < shortestOverflow && size/model.BytesPerToken < shortestOverflow {
		return model.Reply{}, refusal
	}
	known := l.window.tokens
	l.window.tokens = max(l.window.estimate(size), size/sparsest) * 3 / 4
	summary, err := l.compaction(ctx)
	if summary == nil {
		return model.Reply{}, cmp.Or(err, refusal)
	}
	reply, err := l.complete(ctx, extend(l.messages, *summary), tools)
	if err != nil {
		return reply, err
	}
	l.appendSummary(*summary)
	// One refusal may have had another cause. A second shows where the window ends.
	if !l.window.suspected {
		l.window.tokens = known
	}
	l.window.suspected = true
	return reply, nil
}
