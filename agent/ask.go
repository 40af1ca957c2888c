package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
)

const (
	limitRemedy = "without a final answer; raise it or narrow the task"
	// maxOverflows bounds the compactions for one turn. Each assumes a smaller window.
	maxOverflows = 4
)

type endpointError struct{ error }

func (e endpointError) Unwrap() []error { return []error{e.error, ErrEndpoint} }

func (l *loop) newClient(ctx context.Context) *client.Client {
	b := l.task.Backend
	api := "chat"
	if b.Responses {
		api = "responses"
	}
	return &client.Client{
		Backend: model.Backend{BaseURL: b.BaseURL, Model: b.Model, APIKey: b.APIKey, Headers: b.Headers, ExtraBody: b.ExtraBody,
			API: api, Effort: b.Effort, NoStream: b.NoStream, CachePoints: b.CachePoints, IdleTimeout: b.IdleTimeout},
		Attempted: func(attempt client.Attempt) error {
			if attempt.Err == nil || attempt.Usage != nil {
				l.meter.add(attempt.Usage)
			}
			if attempt.Malformed {
				l.result.MalformedCalls++
			}
			if attempt.Err != nil && ctx.Err() == nil {
				l.observe(Event{Kind: RequestFailed, Text: attempt.Err.Error()})
			}
			return l.checkCost()
		},
	}
}

func (l *loop) checkCost() error {
	switch cost, budget := l.meter.total.CostUSD, l.task.MaxCostUSD; {
	case budget > 0 && l.meter.unpriced:
		return endpointError{fmt.Errorf("max_cost_usd cannot be kept, since the cost of model %q is unknown; give it a price in pricing.json, on an endpoint that reports usage", l.task.Backend.Model)}
	case budget > 0 && cost != nil && *cost >= budget:
		return fmt.Errorf("stopped at %w ($%g) %s", ErrMaxCost, budget, limitRemedy)
	}
	return nil
}

// complete makes a request, if the budget allows one.
func (l *loop) complete(ctx context.Context, messages []model.Message, tools []model.Tool) (model.Reply, error) {
	if err := l.checkCost(); err != nil {
		return model.Reply{}, err
	}
	reply, err := l.client.Complete(ctx, messages, tools)
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrMaxCost) || errors.As(err, new(client.MiswrittenError)) {
		return reply, err
	}
	return reply, endpointError{err}
}

// ask gets the model's next turn, and adds it to the conversation.
func (l *loop) ask(ctx context.Context) (model.Reply, error) {
	tools := definitions(l.tools)
	if l.window.full(model.Size(l.messages, tools)) {
		if _, err := l.compact(ctx); err != nil {
			return model.Reply{}, err
		}
	}
	reply, err := l.complete(ctx, l.messages, tools)
	for range maxOverflows {
		overflow, ok := errors.AsType[*client.OverflowError](err)
		if !ok {
			break
		}
		if overflow.Silent {
			l.observe(Event{Kind: Noticed, Text: overflow.Error()})
		}
		l.window.overflowed(model.Size(l.messages, tools), overflow.Window)
		if shorter, errCompact := l.compact(ctx); errCompact != nil {
			return reply, errCompact
		} else if !shorter {
			return reply, fmt.Errorf("%w; the task alone fills the model's context, so shorten it or use a larger window", err)
		}
		reply, err = l.complete(ctx, l.messages, tools)
	}
	if err != nil {
		return reply, err
	}
	l.window.measured(model.Size(l.messages, tools), reply.Usage)
	l.result.Iterations++
	said, thought := reply.Message.Words()
	l.append(reply.Message, Event{Kind: Replied, Text: said, Reasoning: thought})
	if l.meter.unpriced {
		err = l.checkCost()
	}
	return reply, err
}
