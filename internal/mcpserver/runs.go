package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

var runStatuses = []string{"queued", "running", "input_required", "auth_required", "completed", "failed", "cancelled", "rejected"}

var sessionModes = []string{"new", "resume"}

// runTools calls a delegation a run, and names it by its number.
func (s *Server) runTools() []server.ServerTool {
	runID := mcp.WithString("run_id", mcp.Required())
	// Gemini refuses an object without properties.
	backendConfig := mcp.WithObject("backend_config", mcp.Description("For remote_a2a: {agent_url, headers?, auth_token?}"),
		mcp.Properties(objectOf("agent_url", "auth_token").Properties))
	messageFields := messageProperties()
	messageShape := mcp.Description(`{role, parts: [{type: "text", text} | {type: "data", data} | {type: "file", uri or bytes}]}`)
	spawnRunOptions := loopOptions(sessionLimits,
		backendConfig,
		mcp.WithString("backend", mcp.Required(),
			mcp.Description("claude_code, codex, remote_a2a or a name in the user's models.json")),
		mcp.WithString("role", mcp.Required()),
		mcp.WithString("cwd", mcp.Required(), mcp.Description("Absolute path")),
		mcp.WithString("session_mode", mcp.Required(), mcp.Enum(sessionModes...)),
		mcp.WithString("session_id"),
		mcp.WithString("prompt"),
		mcp.WithObject("input_message", messageShape, messageFields),
		mcp.WithString("profile", mcp.Description("A file to add to the system prompt")),
		mcp.WithString("metadata", mcp.Description("A JSON object")))
	continueOptions := loopOptions(sessionLimits,
		backendConfig,
		runID,
		mcp.WithObject("input_message", mcp.Required(), messageShape, messageFields))
	tools := []server.ServerTool{
		newTool("spawn_run", "Start a run in the background, in a new session or an existing one.",
			s.spawnRun, spawnRunOptions...),
		newTool("get_run", "Get a run's status, and its final response once it has one.",
			s.getRun, readsOnly, runID),
		newTool("poll_events", "Get a run's events after a number, waiting for some if there are none.",
			blocks(s, s.pollEvents), readsOnly, runID,
			mcp.WithInteger("after_seq", mcp.Required()),
			mcp.WithInteger("limit", mcp.DefaultNumber(defaultEvents)),
			mcp.WithInteger("wait_ms", mcp.DefaultNumber(defaultPollMillis))),
		newTool("cancel_run", "Stop a run. Its changes and conversation are kept.",
			s.cancelRun, writes, runID),
		newTool("continue_run", "Answer a run that waits for input, or start a new run in a finished one's session.",
			s.continueRun, continueOptions...),
		newTool("list_runs", "List the runs, newest first.",
			s.listRuns, readsOnly, offsetOption,
			mcp.WithString("status", mcp.Enum(runStatuses...)),
			mcp.WithString("backend"),
			mcp.WithString("cwd")),
		newTool("get_event_artifact", "Read the whole of a field that an event shows only a preview of.",
			s.eventArtifact, readsOnly, runID,
			mcp.WithInteger("seq", mcp.Required()),
			mcp.WithString("field_path", mcp.Required(), mcp.Description("JSON pointer into the event's data")),
			mcp.WithInteger("offset"),
			mcp.WithInteger("limit", mcp.DefaultNumber(defaultArtifact))),
	}
	for i := range tools {
		tools[i].Handler = structured(tools[i].Handler)
	}
	return tools
}

// objectOf describes an object by those of its fields that are strings.
func objectOf(names ...string) mcp.ToolInputSchema {
	var fields []mcp.ToolOption
	for _, name := range names {
		fields = append(fields, mcp.WithString(name))
	}
	return mcp.NewTool("", fields...).InputSchema
}

func messageProperties() mcp.PropertyOption {
	part := objectOf("type", "text", "uri", "bytes", "name", "mimeType")
	described := mcp.NewTool("", mcp.WithString("role"), mcp.WithArray("parts", mcp.Items(part)))
	return mcp.Properties(described.InputSchema.Properties)
}

// structured repeats a result's JSON as its structured content.
func structured(handle server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result, err := handle(ctx, request)
		if err == nil && !result.IsError {
			result.StructuredContent = json.RawMessage(mcp.GetTextFromContent(result.Content[0]))
		}
		return result, err
	}
}

// runArgs is the argument of every tool that concerns one run.
type runArgs struct {
	RunID string `json:"run_id"`
}

func (s *Server) viewRun(ctx context.Context, runID string) (history.View, store.Delegation, error) {
	id, err := strconv.ParseInt(runID, 10, 64)
	if err != nil {
		return history.View{}, store.Delegation{}, fmt.Errorf("there is no run %.80q; list_runs shows the ids", runID)
	}
	return s.manager.History.ViewRun(ctx, id)
}

// A runHead names a run, and gives its status.
type runHead struct {
	RunID     string       `json:"run_id"`
	Backend   string       `json:"backend"`
	Role      string       `json:"role"`
	SessionID string       `json:"session_id"`
	Status    store.Status `json:"status"`
	// Outside is set for a remote agent.
	Outside bool `json:"outside_sandbox,omitempty"`
}

func (s *Server) headOf(row store.Delegation) runHead {
	return runHead{
		RunID:     strconv.FormatInt(row.ID, 10),
		Backend:   row.Backend,
		Role:      row.Role,
		SessionID: row.SessionID,
		Status:    row.Status,
		Outside:   s.isRemote("", row.Backend),
	}
}

// isRemote reports whether an agent, or the one that a backend's name stands for, works on another machine.
func (s *Server) isRemote(agent, backend string) bool {
	kinds := s.manager.Kinds
	return kinds.Properties(cmp.Or(kinds.ForBackend(backend), agent)).Remote
}

// A runDetail describes a run. Only get_run fills in the fields from FinalResponse on.
type runDetail struct {
	runHead
	StartedAt        string          `json:"started_at"`
	UpdatedAt        string          `json:"updated_at"`
	Summary          string          `json:"summary"`
	LastSeq          int             `json:"last_seq"`
	Dir              string          `json:"cwd"`
	Metadata         json.RawMessage `json:"metadata"`
	FinalResponse    string          `json:"final_response,omitempty"`
	StructuredOutput json.RawMessage `json:"structured_output,omitempty"`
	Question         *store.Question `json:"question,omitempty"`
	evidence
}

// detailOf describes a run whose latest event is last.
func (s *Server) detailOf(view history.View, row store.Delegation, last store.Event) runDetail {
	detail := runDetail{
		runHead:   s.headOf(row),
		StartedAt: row.StartedAt,
		UpdatedAt: last.Time,
		Summary:   text.Line(cmp.Or(row.Error, last.Data.FinalResponse, row.Task), 200),
		LastSeq:   last.Seq,
		Dir:       view.Dir,
		Metadata:  row.Metadata,
	}
	if len(detail.Metadata) == 0 {
		detail.Metadata = json.RawMessage("{}")
	}
	return detail
}

func (s *Server) getRun(ctx context.Context, a runArgs, _ *call) (string, error) {
	view, row, err := s.viewRun(ctx, a.RunID)
	if err != nil {
		return "", err
	}
	last, err := view.LastEvent(ctx, row)
	if err != nil {
		return "", err
	}
	detail := s.detailOf(view, row, last)
	detail.Question = row.Question
	detail.evidence = evidenceOf(row, last.Data.Changes, last.Data.Verify, maxResult/8)
	// A long one is left to final_response, which has the same JSON and says how to get the rest.
	if len(last.Data.StructuredOutput) < min(maxResult/2, pageBytes-sizeOf(detail)-maxResult/8) {
		detail.StructuredOutput = last.Data.StructuredOutput
	}
	part := fit(last.Data.FinalResponse, pageBytes-sizeOf(detail))
	if len(part) < len(last.Data.FinalResponse) {
		const more = "\n[cut; the rest is at get_event_artifact(seq=%d, field_path=/final_response, offset=%d)]"
		part += fmt.Sprintf(more, last.Seq, len(part))
	}
	detail.FinalResponse = part
	return encode(detail)
}

// listRunsArgs are the arguments of list_runs.
type listRunsArgs struct {
	Status  string     `json:"status"`
	Backend string     `json:"backend"`
	Dir     string     `json:"cwd"`
	Offset  *jsonx.Int `json:"offset"`
}

// listRunsResult is one page of the runs.
type listRunsResult struct {
	Runs []runDetail `json:"runs"`
	Next *int        `json:"next_offset,omitempty"`
}

func (s *Server) listRuns(ctx context.Context, a listRunsArgs, _ *call) (string, error) {
	offset, errOffset := position("offset", a.Offset)
	filter := history.Filter{Status: store.Status(a.Status), Backend: a.Backend, Dir: a.Dir}
	matching, errList := s.manager.History.Matching(ctx, filter)
	errStatus := emptyOrOneOf("status", a.Status, runStatuses)
	if err := errors.Join(errOffset, errList, errStatus); err != nil {
		return "", err
	}
	var all []runDetail
	for _, run := range matching {
		last, err := run.View.LastEvent(ctx, run.Row)
		if err != nil {
			continue // it has just been forgotten
		}
		all = append(all, s.detailOf(run.View, run.Row, last))
	}
	p := newPager(offset)
	page := take(p, all)
	return encode(listRunsResult{Runs: page, Next: p.next()})
}
