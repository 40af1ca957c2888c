package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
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
		Limit *jsonx.Int `json:"limit"`
	}
	transcriptArgs struct {
		ID     jsonx.Int  `json:"delegation_id"`
		Offset *jsonx.Int `json:"offset"`
		Limit  *jsonx.Int `json:"limit"`
	}
)

func (s *Server) delegateTools() []server.ServerTool {
	capture := mcp.WithBoolean("capture_transcript", mcp.DefaultBool(false), mcp.Description("Keep the transcript for good, and return its delegation_id"))
	return []server.ServerTool{
		newTool("delegate_task", "Ask a cheaper model for one completion. It has no tools and sees no files, so put all that it needs in the prompt.",
			s.delegateTask, effects{callsModel: true}.option(),
			mcp.WithString("prompt", mcp.Required()), mcp.WithString("system_prompt"), backendOption, modelOption, capture),
		newTool("delegate_agentic_task", "Hand a self-contained task to a cheaper model, which works on a directory with bash and file tools in a container with no network. Returns only its final answer.",
			s.delegateAgenticTask, append(loopOptions(defaultIterations, defaultSeconds), effects{writes: true, callsModel: true}.option(), capture,
				mcp.WithString("task", mcp.Required(), mcp.Description("What to do, and what the answer must hold")),
				mcp.WithString("working_dir", mcp.Required(), mcp.Description("Absolute path; all that the delegate can see")))...),
		newTool("list_recent_delegations", "List the latest delegations, newest first, with their tokens and cost.",
			s.listRecent, effects{}.option(), mcp.WithInteger("limit", mcp.DefaultNumber(defaultRows))),
		newTool("get_delegation_transcript", "Get the messages of a delegation, tool calls included.",
			s.transcript, effects{}.option(), mcp.WithInteger("delegation_id", mcp.Required()),
			mcp.WithInteger("offset", mcp.Description("Messages to skip")), mcp.WithInteger("limit", mcp.Description("Messages to return"))),
	}
}

func (s *Server) delegateTask(ctx context.Context, a oneShotArgs, p *progress) (string, error) {
	return s.answer(ctx, p, session.Request{
		Tool: "delegate_task", OneShot: true, Prompt: a.Prompt, Instructions: a.SystemPrompt,
		Backend: a.Backend, Model: a.Model, Capture: a.Capture, Defaults: session.Limits{Timeout: defaultSeconds * time.Second},
	})
}

func (s *Server) delegateAgenticTask(ctx context.Context, a agenticArgs, p *progress) (string, error) {
	request, err := a.request(defaultIterations, defaultSeconds)
	if err != nil {
		return "", err
	}
	request.Tool, request.Prompt, request.Dir, request.Capture = "delegate_agentic_task", a.Task, a.Dir, a.Capture
	return s.answer(ctx, p, request)
}

// answer runs a delegation, and words its outcome as the answer followed by bracketed lines.
func (s *Server) answer(ctx context.Context, p *progress, request session.Request) (string, error) {
	request.Watch, request.Progress = p.watch, p.report
	outcome, err := s.manager.Run(ctx, request)
	if err != nil {
		return "", err
	}
	parts := []string{outcome.Answer}
	if outcome.Ending != session.Success {
		parts = []string{outcome.Error}
		if outcome.Answer != "" {
			parts = append(parts, "Partial answer:\n"+outcome.Answer)
		}
	}
	for _, notice := range outcome.Notices {
		parts = append(parts, "[notice: "+notice+"]")
	}
	if evidence := session.Evidence(outcome.Changes, outcome.Verify); evidence != "" {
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
	if request.Capture && outcome.ID != 0 {
		parts = append(parts, fmt.Sprintf("[delegation_id: %d]", outcome.ID))
	}
	result := strings.Join(parts, "\n\n")
	if outcome.Ending != session.Success {
		return "", errors.New(result)
	}
	return result, nil
}

func (s *Server) listRecent(ctx context.Context, a recentArgs, _ *progress) (string, error) {
	limit, err := within("limit", a.Limit, defaultRows, 1, maxRows)
	if err != nil {
		return "", err
	}
	log, err := s.manager.Log(ctx)
	if err != nil {
		return "", err
	}
	rows, err := log.Recent(ctx, limit)
	for i := range rows {
		rows[i].Task = text.Clip(rows[i].Task, listedTaskBytes)
	}
	return string(jsonx.Raw(rows)), err
}

func (s *Server) transcript(ctx context.Context, a transcriptArgs, _ *progress) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	limit, errLimit := within("limit", a.Limit, math.MaxInt32, 1, math.MaxInt32)
	log, errLog := s.manager.Log(ctx)
	if err := errors.Join(errOffset, errLimit, errLog); err != nil {
		return "", err
	}
	messages, err := log.Transcript(ctx, int64(a.ID))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", fmt.Errorf("there is no delegation %d; list_recent_delegations shows the ids", a.ID)
	case err != nil:
		return "", err
	case len(messages) == 0:
		return "", fmt.Errorf("delegation %d has no transcript; capture_transcript=true keeps one", a.ID)
	}
	messages = messages[min(offset, len(messages)):]
	return string(jsonx.Raw(messages[:min(limit, len(messages))])), nil
}
