package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	defaultIterations = 20
	defaultSeconds    = 600
	defaultRows       = 20
	maxRows           = 1000
	listedTaskBytes   = 500
)

type (
	oneShotArgs struct {
		Prompt       string `json:"prompt"`
		Model        string `json:"model"`
		SystemPrompt string `json:"system_prompt"`
		Backend      string `json:"backend"`
		Capture      bool   `json:"capture_transcript"`
	}
	agenticArgs struct {
		Task    string `json:"task"`
		Dir     string `json:"working_dir"`
		Capture bool   `json:"capture_transcript"`
		loopArgs
	}
	recentArgs struct {
		Limit  *jsonx.Int `json:"limit"`
		Offset *jsonx.Int `json:"offset"`
	}
	transcriptArgs struct {
		ID           jsonx.Int  `json:"delegation_id"`
		Offset       *jsonx.Int `json:"offset"`
		Limit        *jsonx.Int `json:"limit"`
		AnswerOffset *jsonx.Int `json:"answer_offset"`
	}
)

func (s *Server) delegateTools() []server.ServerTool {
	capture := mcp.WithBoolean("capture_transcript", mcp.DefaultBool(false), mcp.Description("Keep the transcript for good, and return its delegation_id"))
	return []server.ServerTool{
		newTool("delegate_task", "Ask a cheaper model for one completion. It has no tools and sees no files, so put all that it needs in the prompt.",
			blocks(s, s.delegateTask), effects{callsModel: true}.option(),
			mcp.WithString("prompt", mcp.Required()), mcp.WithString("system_prompt"), backendOption, modelOption, capture),
		newTool("delegate_agentic_task", "Hand a self-contained task to a cheaper model, which works on a directory with bash and file tools in a container with no network. Returns only its final answer.",
			blocks(s, s.delegateAgenticTask), append(loopOptions(defaultIterations, defaultSeconds), effects{writes: true, callsModel: true}.option(), capture,
				mcp.WithString("task", mcp.Required(), mcp.Description("What to do, and what the answer must hold")),
				mcp.WithString("working_dir", mcp.Required(), mcp.Description("Absolute path; all that the delegate can see")))...),
		newTool("list_recent_delegations", "List the latest delegations, newest first, with their tokens and cost.",
			s.listRecent, effects{}.option(), mcp.WithInteger("limit", mcp.DefaultNumber(defaultRows)), mcp.WithInteger("offset")),
		newTool("get_delegation_transcript", "Get the messages of a delegation, tool calls included.",
			s.transcript, effects{}.option(), mcp.WithInteger("delegation_id", mcp.Required()),
			mcp.WithInteger("offset", mcp.Description("Messages to skip")), mcp.WithInteger("limit", mcp.Description("Messages to return, uncut")),
			mcp.WithInteger("answer_offset", mcp.Description("Instead, go on with an answer that was cut"))),
	}
}

func (s *Server) delegateTask(ctx context.Context, a oneShotArgs, p *call) (string, error) {
	return s.answer(ctx, p, session.Request{
		Tool: "delegate_task", OneShot: true, Prompt: a.Prompt, Instructions: a.SystemPrompt,
		Backend: a.Backend, Model: a.Model, Capture: a.Capture, Defaults: session.Limits{Timeout: defaultSeconds * time.Second},
	})
}

func (s *Server) delegateAgenticTask(ctx context.Context, a agenticArgs, p *call) (string, error) {
	request, err := a.request(defaultIterations, defaultSeconds)
	if err != nil {
		return "", err
	}
	request.Tool, request.Prompt, request.Dir, request.Capture = "delegate_agentic_task", a.Task, a.Dir, a.Capture
	return s.answer(ctx, p, request)
}

// answer runs a delegation, and words its outcome as the answer followed by bracketed lines.
func (s *Server) answer(ctx context.Context, p *call, request session.Request) (string, error) {
	request.Watch, request.Progress = p.watch, p.report
	outcome, err := s.manager.Run(ctx, request)
	if err != nil {
		return "", err
	}
	var parts []string
	for _, notice := range clipAll(outcome.Notices, maxResult/8) {
		parts = append(parts, "[notice: "+notice+"]")
	}
	if evidence := session.Evidence(outcome.Changes, outcome.Verify); evidence != "" {
		evidence = text.Clip(evidence, maxResult/2)
		if outcome.Changes.Files > 0 && !outcome.Changes.Direct {
			evidence += "\nNext: review with get_changes, then apply_changes, for sessionId " + outcome.SessionID + "."
		}
		parts = append(parts, evidence)
	}
	if outcome.SessionID != "" {
		parts = append(parts, "[session: "+outcome.SessionID+"]")
	}
	if tokens := session.Tokens(outcome.Delegation); tokens != "" {
		parts = append(parts, "[tokens: "+tokens+"]")
	}
	if request.Capture {
		parts = append(parts, fmt.Sprintf("[delegation_id: %d]", outcome.ID))
	}
	head := ""
	if outcome.Ending != session.Success {
		if head = text.Clip(outcome.Error, maxResult/8); outcome.Answer != "" {
			head += "\n\nPartial answer:\n"
		}
	}
	answer := text.Head(outcome.Answer, max(maxResult-frameBytes-len(head)-len(strings.Join(parts, "\n\n")), 0))
	if len(answer) < len(outcome.Answer) {
		answer += "\n" + moreOfAnswer(outcome.ID, len(answer))
	}
	result := strings.Join(append([]string{head + answer}, parts...), "\n\n")
	if outcome.Ending != session.Success {
		return "", errors.New(result)
	}
	return result, nil
}
