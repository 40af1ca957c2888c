package mcpserver

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
)

// sessionLimits are the defaults of a delegation that runs in the background.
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
	run, err := s.start(ctx, request)
	if err != nil {
		return "", err
	}
	views, timedOut, err := s.manager.History.Wait(ctx, []string{run.Session.ID}, true, c.patience)
	if err != nil {
		run.Abort()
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
