package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// sessionLimits are the defaults of every tool that starts an agent loop.
var sessionLimits = spec.Limits{MaxIterations: 100, Timeout: time.Hour}

func (s *Server) spawnTools() []server.ServerTool {
	prompt := mcp.WithString("prompt", mcp.Required())
	taskOptions := spawnOptions(prompt, mcp.WithString("id", mcp.Description("A session id of your choice")))
	taskSchema := bare(mcp.NewTool("", taskOptions...).InputSchema)
	batchOptions := spawnOptions(
		mcp.WithArray("tasks", mcp.Required(), mcp.Items(taskSchema)),
		mcp.WithString("idPrefix", mcp.Description("Gives the ids prefix-01, prefix-02...")))
	return []server.ServerTool{
		newTool("spawn", "Start a delegate in the background, and return at once. Then use wait.",
			s.spawn, taskOptions...),
		newTool("run", "Like spawn, but return when the delegate ends or asks a question.",
			blocks(s, s.run), taskOptions...),
		newTool("spawn_batch",
			"Start several delegates, or none if one task is invalid. The other arguments are defaults for each task.",
			s.spawnBatch, batchOptions...),
		newTool("follow_up",
			"Give a finished or interrupted session a new prompt. It keeps its conversation and staged changes. Returns at once.",
			s.followUp, loopOptions(sessionLimits, sessionOption, prompt)...),
	}
}

// bare takes the descriptions out of a schema whose fields are described beside it.
func bare(schema mcp.ToolInputSchema) mcp.ToolInputSchema {
	for _, property := range schema.Properties {
		fields, _ := property.(map[string]any)
		delete(fields, "description")
		delete(fields, "default")
	}
	return schema
}

// spawnOptions defines a tool that starts new sessions, and then the tool's own arguments.
func spawnOptions(own ...mcp.ToolOption) []mcp.ToolOption {
	shared := loopOptions(sessionLimits,
		mcp.WithString("cwd", mcp.Description("Absolute path; default: the server's")),
		mcp.WithString("label"),
		mcp.WithArray("tools", mcp.WithStringItems(), mcp.Description("Default: all that the mode allows")),
		mcp.WithBoolean("extensions", mcp.Description("Add the user's MCP tools, which run outside the sandbox")))
	return append(shared, own...)
}

// spawnArgs are the arguments of spawn and run, and one task of spawn_batch.
type spawnArgs struct {
	Prompt     string   `json:"prompt"`
	Dir        string   `json:"cwd"`
	ID         string   `json:"id"`
	Label      string   `json:"label"`
	Tools      []string `json:"tools"`
	Extensions bool     `json:"extensions"`
	loopArgs
}

// spawned describes a session that has just been started.
type spawned struct {
	SessionID   string   `json:"sessionId"`
	Label       string   `json:"label,omitempty"`
	State       string   `json:"state"`
	Model       string   `json:"model,omitempty"`
	ActiveTools []string `json:"activeTools,omitzero"`
}

func spawnedOf(run *session.Run) spawned {
	return spawned{
		SessionID:   run.Session.ID,
		Label:       run.Session.Label,
		State:       stateOf(run.First),
		Model:       run.First.Model,
		ActiveTools: run.Session.ActiveTools,
	}
}

// spawnRequest returns the request for a new session.
func (s *Server) spawnRequest(tool string, a spawnArgs) (session.Request, error) {
	request, errRequest := a.request(sessionLimits)
	errModel := s.manager.ChooseModel(&request, true)
	err := errors.Join(errModel, errRequest)
	if err != nil {
		return session.Request{}, err
	}
	request.Tool = tool
	request.Prompt = a.Prompt
	request.SessionID = a.ID
	request.Label = a.Label
	request.Tools = a.Tools
	request.Extensions = a.Extensions
	request.CanAnswer = true
	request.Dir = a.Dir
	if request.Dir == "" {
		request.Dir, err = os.Getwd()
	}
	return request, err
}

// start starts one delegation in the background.
func (s *Server) start(ctx context.Context, request session.Request) (*session.Run, error) {
	runs, err := s.manager.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	return runs[0], nil
}

func (s *Server) spawn(ctx context.Context, a spawnArgs, _ *call) (string, error) {
	request, err := s.spawnRequest("spawn", a)
	if err != nil {
		return "", err
	}
	run, err := s.start(ctx, request)
	if err != nil {
		return "", err
	}
	return encode(spawnedOf(run))
}

func (s *Server) run(ctx context.Context, a spawnArgs, c *call) (string, error) {
	request, err := s.spawnRequest("run", a)
	if err != nil {
		return "", err
	}
	request.Watch = c.watch
	request.Progress = c.report
	run, err := s.startOrRejoin(ctx, c, request)
	if err != nil {
		return "", err
	}
	views, timedOut, err := s.manager.History.Wait(ctx, []string{run.Session.ID}, true, c.patience)
	if err != nil {
		s.leave(c, run)
		return "", err
	}
	if timedOut {
		c.footer = s.stillRunning(run)
	}
	c.failed = stateOf(views[0].Last()) == stateError
	return s.describeSession(ctx, views[0], false, 0)
}

// followUpArgs are the arguments of follow_up.
type followUpArgs struct {
	sessionArgs
	Prompt string `json:"prompt"`
	loopArgs
}

// followUpResult describes a session that has just been given more work.
type followUpResult struct {
	SessionID string `json:"sessionId"`
	State     string `json:"state"`
	Turns     int    `json:"turnsSoFar"`
}

func (s *Server) followUp(ctx context.Context, a followUpArgs, _ *call) (string, error) {
	view, errView := s.manager.History.View(ctx, a.SessionID)
	request, errRequest := a.request(sessionLimits)
	errModel := s.manager.ChooseModel(&request, false) // the session has a model already
	if err := errors.Join(errView, errModel, errRequest); err != nil {
		return "", err
	}
	request.Tool = "follow_up"
	request.Prompt = a.Prompt
	request.SessionID = a.SessionID
	request.Resume = true
	request.CanAnswer = true
	run, err := s.start(ctx, request)
	if err != nil {
		return "", err
	}
	return encode(followUpResult{SessionID: a.SessionID, State: stateOf(run.First), Turns: view.Turns()})
}

// maxBatch is the most sessions that one call can start, or wait for.
const maxBatch = 100

// batchArgs are the arguments of spawn_batch. Its spawnArgs are the defaults for each task.
type batchArgs struct {
	Tasks    []json.RawMessage `json:"tasks"`
	IDPrefix string            `json:"idPrefix"`
	spawnArgs
}

// batchResult describes the sessions of a batch, in the order of its tasks.
type batchResult struct {
	Requested int       `json:"requested"`
	Started   int       `json:"started"`
	Sessions  []spawned `json:"sessions"`
}

func (s *Server) spawnBatch(ctx context.Context, a batchArgs, _ *call) (string, error) {
	if len(a.Tasks) == 0 || len(a.Tasks) > maxBatch {
		return "", fmt.Errorf("tasks must have 1 to %d entries", maxBatch)
	}
	var requests []session.Request
	for i := range a.Tasks {
		request, err := s.taskRequest(a, i)
		if err != nil {
			return "", fmt.Errorf("tasks[%d]: %w", i, err)
		}
		requests = append(requests, request)
	}
	runs, err := s.manager.Start(ctx, requests...)
	if refused, ok := errors.AsType[*session.RequestError](err); ok {
		return "", fmt.Errorf("tasks[%d]: %w", refused.Index, err)
	}
	if err != nil {
		return "", err
	}
	var sessions []spawned
	for _, run := range runs {
		sessions = append(sessions, spawnedOf(run))
	}
	// Every id must fit; status has the rest.
	if sizeOf(sessions) > pageBytes {
		for i, one := range sessions {
			sessions[i] = spawned{SessionID: one.SessionID, State: one.State}
		}
	}
	return encode(batchResult{Requested: len(requests), Started: len(runs), Sessions: sessions})
}

// taskRequest returns the request for one of a batch's tasks.
func (s *Server) taskRequest(batch batchArgs, index int) (session.Request, error) {
	task, err := withDefaults(batch.spawnArgs, batch.Tasks[index])
	if err != nil {
		return session.Request{}, err
	}
	if task.ID == "" && batch.IDPrefix != "" {
		task.ID = fmt.Sprintf("%s-%02d", batch.IDPrefix, index+1)
	}
	return s.spawnRequest("spawn_batch", task)
}

// withDefaults lays a task's own fields, other than null, over the batch's.
func withDefaults(defaults spawnArgs, task json.RawMessage) (spawnArgs, error) {
	task = jsonx.Loosen[spawnArgs]([]byte(contentOf(task)))
	if _, err := jsonx.Strict[spawnArgs](task); err != nil {
		return spawnArgs{}, err
	}
	merged, errDefaults := jsonx.Lenient[map[string]json.RawMessage](jsonx.Raw(defaults))
	own, errOwn := jsonx.Lenient[map[string]json.RawMessage](task)
	if err := errors.Join(errDefaults, errOwn); err != nil {
		return spawnArgs{}, err
	}
	for key, value := range own {
		if string(value) != "null" {
			merged[strings.ToLower(key)] = value // a key counts in any letter case
		}
	}
	return jsonx.Strict[spawnArgs](jsonx.Raw(merged))
}
