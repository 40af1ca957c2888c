package loop

import (
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
)

const lastTurnRequest = "This request's budget is used up. Call no tool now. " +
	"Report in a few lines what you have done and found, what is left to do, and where to go on."

// partialAnswer returns what there is to say of a task that has ended with an error.
// At the limit of turns or of time, the model gets one more request for that, which does not count as a turn.
func (l *loop) partialAnswer(ctx context.Context, ended error) string {
	if l.findings.calls == 0 {
		return l.findings.String()
	}
	if ctx.Err() != nil {
		overtime, cancel := l.task.Supervisor.Overtime(ctx)
		if overtime == nil {
			return l.findings.String()
		}
		defer cancel()
		ctx = overtime
	} else if !errors.Is(ended, report.ErrMaxIterations) {
		return l.findings.String()
	}
	l.closeCalls()
	l.endings.mustCall = false
	l.correct(lastTurnRequest)
	// Some endpoints refuse a conversation with calls, unless the request has the tools too.
	reply, err := l.completeWithinWindow(ctx, definitions(l.tools))
	said, _ := reply.Message.Words()
	if err != nil || strings.TrimSpace(said) == "" || len(reply.Message.ToolCalls) > 0 {
		return l.findings.String()
	}
	l.append(reply.Message, report.Step{Kind: report.Said, Text: said})
	return said
}
