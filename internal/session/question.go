package session

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxQuestion = 1500
	maxOptions  = 8
	maxOption   = 150
)

func (r *Run) ask(ctx context.Context, title string, options []string) (string, error) {
	return r.askAs(ctx, "input", title, options)
}

// askAs parks the delegate until the caller answers. Meanwhile it holds no slot, and its time stands still.
func (r *Run) askAs(ctx context.Context, kind, title string, options []string) (string, error) {
	r.questions++
	question := &store.Question{ID: fmt.Sprintf("q%d-%d", r.First.ID, r.questions), Kind: kind, Title: text.Clip(title, maxQuestion), Options: []string{}}
	for _, option := range options[:min(len(options), maxOptions)] {
		question.Kind, question.Options = "select", append(question.Options, text.Clip(option, maxOption))
	}
	r.clock.pause()
	defer r.clock.resume()
	r.release()
	r.setQuestion(question)
	limit := r.plan.config.Sessions.QuestionTimeout
	answer, deadline := "", time.After(limit)
	for waiting := true; waiting; {
		select {
		case message := <-r.answers:
			answer, waiting = message.Text, message.Question != question.ID
		case <-deadline:
			answer, waiting = fmt.Sprintf("The caller did not answer in %s. Decide for yourself, and say in your report what you assumed.", limit), false
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	r.setQuestion(nil)
	return answer, r.takeSlot(ctx)
}
