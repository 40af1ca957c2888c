package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxQuestion = 1500
	maxOptions  = 8
	maxOption   = 150
)

// caller is a run as its tries see it: a tries.Caller.
type caller struct {
	*history.Recorder
	run *Run
}

func (c caller) Ask(ctx context.Context, asked delegate.Question) (string, error) {
	return c.run.ask(ctx, asked)
}

// ask puts the questions of all tries to the caller, one at a time.
func (r *Run) ask(ctx context.Context, asked delegate.Question) (string, error) {
	select {
	case r.asking <- struct{}{}:
		defer func() { <-r.asking }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	r.questions++
	question := storedQuestion(fmt.Sprintf("q%d-%d", r.First.ID, r.questions), asked)
	r.log.SetQuestion(question)
	answer, err := r.awaitAnswer(ctx, question.ID)
	if err == nil {
		r.log.SetQuestion(nil)
	}
	return answer, err
}

func storedQuestion(id string, asked delegate.Question) *store.Question {
	question := &store.Question{ID: id, Kind: "input", Title: text.Clip(asked.Title, maxQuestion), Options: []string{}}
	for _, option := range asked.Options[:min(len(asked.Options), maxOptions)] {
		question.Options = append(question.Options, text.Clip(option, maxOption))
	}
	switch {
	case asked.Secret:
		question.Kind = store.AuthQuestion
	case len(asked.Options) > 0:
		question.Kind = "select"
	}
	return question
}

func (r *Run) awaitAnswer(ctx context.Context, question string) (string, error) {
	const unanswered = "The caller did not answer in %s. Decide for yourself, and say in your report what you assumed."
	limit := r.plan.config.Sessions.QuestionTimeout
	deadline := time.After(limit)
	for {
		select {
		case message := <-r.answers:
			if message.Question == question {
				return message.Text, nil
			}
		case <-deadline:
			return fmt.Sprintf(unanswered, limit), nil
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// Answer answers the question that a session has open.
func (m *Manager) Answer(ctx context.Context, v history.View, question, value string) error {
	return m.AnswerWith(ctx, v, question, value, delegate.Reply{})
}

// AnswerWith is Answer with the parts of a message and credentials, for a delegate on another machine.
// Those go to it directly, and never through the log.
func (m *Manager) AnswerWith(ctx context.Context, v history.View, question, value string, reply delegate.Reply) error {
	open := v.Last().Question
	secret := reply.Address.HasCredentials() || open != nil && open.Kind == store.AuthQuestion
	remote := m.Kinds.Properties(v.Agent).Remote
	if !remote && (secret || reply.Address.Given()) {
		return errNotRemote
	}
	if !remote || open == nil || open.ID != question {
		return m.answer(ctx, v, question, value)
	}
	receiver, runsHere := m.receiver(v.Last().ID)
	if !runsHere && secret {
		return errors.New("a credential is never stored, so give it to the Paddock process that runs this session")
	}
	if !runsHere {
		return m.answer(ctx, v, question, value)
	}
	if reply.Parts == nil {
		reply.Parts = []spec.Part{spec.TextPart(value)}
	}
	if err := receiver.Receive(reply); err != nil {
		return err
	}
	return m.answer(ctx, v, question, "")
}

// receiver returns a delegation's delegate, if it runs in this process and takes replies directly.
func (m *Manager) receiver(id int64) (delegate.Receiver, bool) {
	r := m.liveRun(id)
	if r == nil {
		return nil, false
	}
	receiver, ok := r.plan.first.Delegate.(delegate.Receiver)
	return receiver, ok
}

func (m *Manager) answer(ctx context.Context, v history.View, question, value string) error {
	_, err := m.send(ctx, v, store.Message{Delegation: v.Last().ID, Kind: store.Answer, Question: question, Text: value})
	if errors.Is(err, store.ErrNotListening) {
		return fmt.Errorf("session %s has no open question %.40q: it was answered, or its time ran out; "+
			"see the session's status", v.ID, question)
	}
	if err != nil {
		return err
	}
	// The caller's next wait must not wake on this very question.
	_, _, err = m.History.AwaitRow(ctx, v.Last().ID, abortWait, func(row store.Delegation) bool {
		return row.Question == nil || row.Question.ID != question
	})
	return err
}
