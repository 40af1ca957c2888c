package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	sessionIterations = 100
	sessionSeconds    = 60 * 60
	maxBatch          = 100
)

type (
	spawnArgs struct {
		Prompt     string   `json:"prompt"`
		Dir        string   `json:"cwd"`
		ID         string   `json:"id"`
		Label      string   `json:"label"`
		Tools      []string `json:"tools"`
		Extensions bool     `json:"extensions"`
		loopArgs
	}
	batchArgs struct {
		Tasks    []json.RawMessage `json:"tasks"`
		IDPrefix string            `json:"idPrefix"`
		spawnArgs
	}
	followUpArgs struct {
		sessionArgs
		Prompt string `json:"prompt"`
		loopArgs
	}
	spawned struct {
		SessionID   string   `json:"sessionId"`
		Label       string   `json:"label,omitempty"`
		State       string   `json:"state"`
		Model       string   `json:"model,omitempty"`
		ActiveTools []string `json:"activeTools,omitzero"`
	}
)

func (s *Server) spawnTools() []server.ServerTool {
	loop := append(loopOptions(sessionIterations, sessionSeconds), effects{writes: true, callsModel: true}.option())
	common := slices.Concat(loop, []mcp.ToolOption{
		mcp.WithString("cwd", mcp.Description("Absolute path; default: the server's")), mcp.WithString("label"),
		mcp.WithArray("tools", mcp.WithStringItems(), mcp.Description("Default: all that the mode allows")),
		mcp.WithBoolean("extensions", mcp.Description("Add the user's MCP tools, which run outside the sandbox")),
	})
	prompt := mcp.WithString("prompt", mcp.Required())
	one := slices.Concat(common, []mcp.ToolOption{prompt, mcp.WithString("id", mcp.Description("A session id of your choice"))})
	task := mcp.NewTool("", one...).InputSchema
	return []server.ServerTool{
		newTool("spawn", "Start a delegate in the background, and return at once. Then use wait.", s.spawn, one...),
		newTool("run", "Like spawn, but return when the delegate ends or asks a question.", blocks(s, s.run), one...),
		newTool("spawn_batch", "Start several delegates, or none if one task is invalid. The other arguments are defaults for each task.", s.spawnBatch,
			append(common, mcp.WithArray("tasks", mcp.Required(), mcp.Items(task)), mcp.WithString("idPrefix", mcp.Description("Gives the ids prefix-01, prefix-02...")))...),
		newTool("follow_up", "Give a finished or interrupted session a new prompt. It keeps its conversation and staged changes. Returns at once.",
			s.followUp, append(loop, sessionOption, prompt)...),
	}
}

// splitModel lets "backend/model" choose both, if no backend is named and the first part is one.
func (a *loopArgs) splitModel(h *host.Host, useDefault bool) error {
	settings, err := h.Config()
	if err != nil || a.Backend != "" {
		return err
	}
	if useDefault && !session.External(a.Agent) {
		a.Model = cmp.Or(a.Model, settings.Sessions.Model)
	}
	names, err := settings.BackendNames()
	if backend, model, found := strings.Cut(a.Model, "/"); found && slices.Contains(names, backend) {
		a.Backend, a.Model = backend, model
	}
	return err
}

func (a spawnArgs) toRequest(h *host.Host, tool string) (session.Request, error) {
	errModel := a.splitModel(h, true)
	request, err := a.request(sessionIterations, sessionSeconds)
	request.Tool, request.Prompt, request.SessionID, request.Label, request.Dir = tool, a.Prompt, a.ID, a.Label, a.Dir
	request.Tools, request.Extensions, request.CanAnswer = a.Tools, a.Extensions, true
	if err = errors.Join(errModel, err); err == nil && a.Dir == "" {
		request.Dir, err = os.Getwd()
	}
	return request, err
}

func spawnedOf(run *session.Run) spawned {
	return spawned{run.Session.ID, run.Session.Label, stateOf(run.First), run.First.Model, run.Session.ActiveTools}
}

func (s *Server) start(ctx context.Context, request session.Request, err error) (*session.Run, error) {
	if err != nil {
		return nil, err
	}
	runs, err := s.manager.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	return runs[0], nil
}

func (s *Server) spawn(ctx context.Context, a spawnArgs, _ *call) (string, error) {
	request, err := a.toRequest(s.manager.Host(), "spawn")
	run, err := s.start(ctx, request, err)
	if err != nil {
		return "", err
	}
	return encode(spawnedOf(run), nil)
}

func (s *Server) run(ctx context.Context, a spawnArgs, c *call) (string, error) {
	request, err := a.toRequest(s.manager.Host(), "run")
	request.Watch, request.Progress = c.watch, c.report
	run, err := s.start(ctx, request, err)
	if err != nil {
		return "", err
	}
	views, _, err := s.manager.Wait(ctx, []string{run.Session.ID}, true, maxSeconds*time.Second)
	if err != nil {
		run.Abort()
		return "", err
	}
	c.failed = stateOf(views[0].Last()) == "error"
	return encode(snapshotOf(ctx, s.manager.Host(), views[0], false, 0))
}

func (s *Server) spawnBatch(ctx context.Context, a batchArgs, _ *call) (string, error) {
	if len(a.Tasks) == 0 || len(a.Tasks) > maxBatch {
		return "", fmt.Errorf("tasks must have 1 to %d entries", maxBatch)
	}
	requests := make([]session.Request, len(a.Tasks))
	for i, raw := range a.Tasks {
		task, err := withDefaults(a.spawnArgs, raw)
		if task.ID == "" && a.IDPrefix != "" {
			task.ID = fmt.Sprintf("%s-%02d", a.IDPrefix, i+1)
		}
		if err == nil {
			requests[i], err = task.toRequest(s.manager.Host(), "spawn_batch")
		}
		if err != nil {
			return "", fmt.Errorf("tasks[%d]: %w", i, err)
		}
	}
	runs, err := s.manager.Start(ctx, requests...)
	if refused, ok := errors.AsType[*session.RequestError](err); ok {
		err = fmt.Errorf("tasks[%d]: %w", refused.Index, err)
	}
	sessions := make([]spawned, len(runs))
	for i, run := range runs {
		sessions[i] = spawnedOf(run)
	}
	// Every id must fit; status has the rest.
	if len(jsonx.Raw(sessions)) > maxResult-frameBytes {
		for i, one := range sessions {
			sessions[i] = spawned{SessionID: one.SessionID, State: one.State}
		}
	}
	return encode(struct {
		Requested int       `json:"requested"`
		Started   int       `json:"started"`
		Sessions  []spawned `json:"sessions"`
	}{len(requests), len(runs), sessions}, err)
}

// withDefaults lays a task's own fields, other than null, over the batch's.
func withDefaults(defaults spawnArgs, raw json.RawMessage) (spawnArgs, error) {
	if _, err := jsonx.Strict[spawnArgs](raw); err != nil {
		return defaults, err
	}
	merged, errDefaults := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(defaults))
	own, errOwn := jsonx.Lenient[map[string]json.RawMessage](raw)
	maps.DeleteFunc(own, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	for key, value := range own {
		merged[strings.ToLower(key)] = value
	}
	task, err := jsonx.Strict[spawnArgs](jsonx.Raw(merged))
	return task, errors.Join(errDefaults, errOwn, err)
}

func (s *Server) followUp(ctx context.Context, a followUpArgs, _ *call) (string, error) {
	view, errView := s.manager.View(ctx, a.SessionID)
	errModel := a.splitModel(s.manager.Host(), false)
	request, err := a.request(sessionIterations, sessionSeconds)
	request.Tool, request.Prompt, request.SessionID, request.Resume, request.CanAnswer = "follow_up", a.Prompt, a.SessionID, true, true
	run, err := s.start(ctx, request, errors.Join(errView, errModel, err))
	if err != nil {
		return "", err
	}
	return encode(struct {
		sessionArgs
		State string `json:"state"`
		Turns int    `json:"turnsSoFar"`
	}{a.sessionArgs, stateOf(run.First), view.Turns()}, nil)
}
