package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

var runStatuses = []string{"queued", "running", "input_required", "auth_required", "completed", "failed", "cancelled", "rejected"}

type (
	runArgs struct {
		RunID string `json:"run_id"`
	}
	spawnRunArgs struct {
		Role        string                     `json:"role"`
		Dir         string                     `json:"cwd"`
		SessionMode string                     `json:"session_mode"`
		SessionID   string                     `json:"session_id"`
		Prompt      string                     `json:"prompt"`
		Message     *message                   `json:"input_message"`
		Profile     string                     `json:"profile"`
		Metadata    map[string]json.RawMessage `json:"metadata"`
		Target      delegate.Address           `json:"backend_config"`
		loopArgs
	}
	continueArgs struct {
		runArgs
		Message message          `json:"input_message"`
		Target  delegate.Address `json:"backend_config"`
		loopArgs
	}
	listRunsArgs struct {
		Status  string     `json:"status"`
		Backend string     `json:"backend"`
		Dir     string     `json:"cwd"`
		Offset  *jsonx.Int `json:"offset"`
	}
	runHead struct {
		RunID     string       `json:"run_id"`
		Backend   string       `json:"backend"`
		Role      string       `json:"role"`
		SessionID string       `json:"session_id"`
		Status    store.Status `json:"status"`
		// Outside is set for a remote agent.
		Outside bool `json:"outside_sandbox,omitempty"`
	}
	runDetail struct {
		runHead
		StartedAt        string          `json:"started_at"`
		UpdatedAt        string          `json:"updated_at"`
		Summary          string          `json:"summary"`
		LastSeq          int             `json:"last_seq"`
		Dir              string          `json:"cwd"`
		Metadata         json.RawMessage `json:"metadata"`
		FinalResponse    *string         `json:"final_response,omitempty"`
		StructuredOutput json.RawMessage `json:"structured_output,omitempty"`
		Question         *store.Question `json:"question,omitempty"`
	}
)

func (s *Server) runTools() []server.ServerTool {
	id, reads := mcp.WithString("run_id", mcp.Required()), effects{}.option()
	loop := slices.Clip(append(loopOptions(sessionIterations, sessionSeconds), effects{writes: true, callsModel: true}.option(),
		mcp.WithObject("backend_config", mcp.Description("For remote_a2a: {agent_url, headers?, auth_token?}"))))
	messageShape := mcp.Description(`{role, parts: [{type: "text", text} | {type: "data", data} | {type: "file", uri or bytes}]}`)
	tools := []server.ServerTool{
		newTool("spawn_run", "Start a run in the background, in a new session or an existing one.", s.spawnRun, slices.Concat(loop, []mcp.ToolOption{
			mcp.WithString("backend", mcp.Required(), mcp.Description("claude_code, codex, remote_a2a or a name in the user's models.json")), mcp.WithString("role", mcp.Required()),
			mcp.WithString("cwd", mcp.Required(), mcp.Description("Absolute path")), mcp.WithString("session_mode", mcp.Required(), mcp.Enum("new", "resume")),
			mcp.WithString("session_id"), mcp.WithString("prompt"), mcp.WithObject("input_message", messageShape),
			mcp.WithString("profile", mcp.Description("A file to add to the system prompt")), mcp.WithObject("metadata"),
		})...),
		newTool("get_run", "Get a run's status, and its final response once it has one.", s.getRun, reads, id),
		newTool("poll_events", "Get a run's events after a number, waiting for some if there are none.", blocks(s, s.pollEvents), reads, id,
			mcp.WithInteger("after_seq", mcp.Required()), mcp.WithInteger("limit", mcp.DefaultNumber(defaultEvents)), mcp.WithInteger("wait_ms", mcp.DefaultNumber(defaultPollMillis))),
		newTool("cancel_run", "Stop a run. Its changes and conversation are kept.", s.cancelRun, effects{writes: true}.option(), id),
		newTool("continue_run", "Answer a run that waits for input, or start a new run in a finished one's session.", s.continueRun,
			append(loop, id, mcp.WithObject("input_message", mcp.Required(), messageShape))...),
		newTool("list_runs", "List the runs, newest first.", s.listRuns, reads, mcp.WithString("status", mcp.Enum(runStatuses...)), mcp.WithString("backend"), mcp.WithString("cwd"), offsetOption),
		newTool("get_event_artifact", "Read the whole of a field that an event shows only a preview of.", s.eventArtifact, reads, id, mcp.WithInteger("seq", mcp.Required()),
			mcp.WithString("field_path", mcp.Required(), mcp.Description("JSON pointer into the event's data")), mcp.WithInteger("offset"), mcp.WithInteger("limit", mcp.DefaultNumber(defaultArtifact))),
	}
	for i := range tools {
		tools[i].Handler = structured(tools[i].Handler)
	}
	return tools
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

func headOf(row store.Delegation) runHead {
	return runHead{strconv.FormatInt(row.ID, 10), row.Backend, row.Role, row.SessionID, row.Status, config.AgentBackends[row.Backend] == config.A2A}
}

func (s *Server) viewRun(ctx context.Context, a runArgs) (session.View, store.Delegation, error) {
	id, err := strconv.ParseInt(a.RunID, 10, 64)
	if err != nil {
		return session.View{}, store.Delegation{}, fmt.Errorf("there is no run %.80q; list_runs shows the ids", a.RunID)
	}
	return s.manager.ViewRun(ctx, id)
}

func (s *Server) spawnRun(ctx context.Context, a spawnRunArgs, _ *call) (string, error) {
	parts, said, errMessage := a.Message.read(config.AgentBackends[a.Backend] == config.A2A || a.Agent == config.A2A)
	if parts != nil && a.Prompt != "" {
		parts = slices.Insert(parts, 0, delegate.TextPart(a.Prompt))
	}
	request, err := a.request(sessionIterations, sessionSeconds)
	request.Tool, request.Prompt, request.Dir, request.Role, request.Profile = "spawn_run", strings.TrimSpace(a.Prompt+"\n\n"+said), a.Dir, a.Role, a.Profile
	request.SessionID, request.Resume, request.CanAnswer = a.SessionID, a.SessionMode == "resume", true
	if request.Parts, request.Address = parts, a.Target; a.Metadata != nil {
		request.Metadata = jsonx.Raw(a.Metadata)
	}
	switch {
	case request.Resume && a.SessionID == "":
		err = errors.New(`session_mode "resume" needs a session_id`)
	case !filepath.IsAbs(a.Dir):
		err = fmt.Errorf("cwd %q is relative; give an absolute path", a.Dir)
	}
	run, err := s.start(ctx, request, errors.Join(errMessage, oneOf("session_mode", cmp.Or(a.SessionMode, "?"), []string{"new", "resume"}), err))
	if err != nil {
		return "", err
	}
	return encode(headOf(run.First), nil)
}

func detailOf(ctx context.Context, v session.View, row store.Delegation) (runDetail, store.Event, error) {
	last, err := v.LastEvent(ctx, row)
	d := runDetail{runHead: headOf(row), StartedAt: row.StartedAt, UpdatedAt: last.Time, LastSeq: last.Seq, Dir: v.Dir, Metadata: row.Metadata}
	if d.Summary = text.Line(cmp.Or(row.Error, last.Data.FinalResponse, row.Task), 200); len(d.Metadata) == 0 {
		d.Metadata = json.RawMessage("{}")
	}
	return d, last, err
}

func (s *Server) getRun(ctx context.Context, a runArgs, _ *call) (string, error) {
	v, row, err := s.viewRun(ctx, a)
	if err != nil {
		return "", err
	}
	d, last, err := detailOf(ctx, v, row)
	if len(last.Data.StructuredOutput) < maxResult/2 { // else final_response has it, and says how to get the rest
		d.StructuredOutput = last.Data.StructuredOutput
	}
	if d.Question = row.Question; last.Data.FinalResponse != "" {
		part := fit(last.Data.FinalResponse, maxResult-frameBytes-len(jsonx.Raw(d)))
		if d.FinalResponse = &part; len(part) < len(last.Data.FinalResponse) {
			part += fmt.Sprintf("\n[cut; the rest is at get_event_artifact(seq=%d, field_path=/final_response, offset=%d)]", last.Seq, len(part))
		}
	}
	return encode(d, err)
}

func (s *Server) cancelRun(ctx context.Context, a runArgs, _ *call) (string, error) {
	v, row, err := s.viewRun(ctx, a)
	if err == nil {
		row, _, err = s.manager.Abort(ctx, v, row.ID)
	}
	if row.Status != store.Cancelled {
		row.EndedAt = nil
	}
	return encode(struct {
		runArgs
		Status      store.Status `json:"status"`
		CancelledAt *string      `json:"cancelled_at"`
	}{a, row.Status, row.EndedAt}, err)
}

func (s *Server) continueRun(ctx context.Context, a continueArgs, _ *call) (string, error) {
	v, row, err := s.viewRun(ctx, a.runArgs)
	parts, said, errMessage := a.Message.read(v.Agent == config.A2A)
	if err = errors.Join(errMessage, err); err != nil {
		return "", err
	}
	mode := "live"
	switch {
	case row.Question != nil && a.loopArgs != loopArgs{}:
		err = errors.New("this run waits for an answer, and its settings cannot change; give only run_id and input_message")
	case row.Question != nil:
		err, row.Status = s.manager.AnswerWith(ctx, v, row.Question.ID, said, delegate.Reply{Parts: parts, Address: a.Target}), store.Running
	case row.Owner != "":
		err = fmt.Errorf("run %s is %s and asks nothing; wait for it, or cancel it", a.RunID, row.Status)
	case v.ID != row.SessionID:
		err = fmt.Errorf("the session of run %s was archived when its id was used again; start a new run", a.RunID)
	default:
		request, errRequest := a.request(sessionIterations, sessionSeconds)
		request.Tool, request.Prompt, request.SessionID, request.Resume, request.CanAnswer = "continue_run", said, v.ID, true, true
		request.Role, request.Metadata, request.Parts, request.Address = row.Role, row.Metadata, parts, a.Target
		var run *session.Run
		if run, err = s.start(ctx, request, errRequest); err == nil {
			row, mode = run.First, "resume"
		}
	}
	return encode(struct {
		runHead
		Mode string `json:"mode"`
	}{headOf(row), mode}, err)
}

func (s *Server) listRuns(ctx context.Context, a listRunsArgs, _ *call) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	views, errViews := s.manager.Views(ctx)
	if err := errors.Join(errOffset, errViews, oneOf("status", a.Status, runStatuses)); err != nil {
		return "", err
	}
	if actual, err := filepath.EvalSymlinks(a.Dir); err == nil && a.Dir != "" {
		a.Dir = actual
	}
	details := map[int64]runDetail{}
	for _, v := range views {
		for _, row := range v.Rows {
			if cmp.Or(a.Status, string(row.Status)) == string(row.Status) && cmp.Or(a.Backend, row.Backend) == row.Backend && cmp.Or(a.Dir, v.Dir) == v.Dir {
				if d, _, err := detailOf(ctx, v, row); err == nil { // else it has just been forgotten
					details[row.ID] = d
				}
			}
		}
	}
	var all []runDetail
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(details))) {
		all = append(all, details[id])
	}
	p := newPager(offset)
	page := take(p, all)
	return encode(struct {
		Runs []runDetail `json:"runs"`
		Next *int        `json:"next_offset,omitempty"`
	}{page, p.next()}, nil)
}
