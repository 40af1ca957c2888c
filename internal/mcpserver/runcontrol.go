package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// spawnRunArgs are the arguments of spawn_run.
type spawnRunArgs struct {
	Role        string                     `json:"role"`
	Dir         string                     `json:"cwd"`
	SessionMode string                     `json:"session_mode"`
	SessionID   string                     `json:"session_id"`
	Prompt      string                     `json:"prompt"`
	Message     message                    `json:"input_message"`
	Profile     string                     `json:"profile"`
	Metadata    map[string]json.RawMessage `json:"metadata"`
	Address     spec.Address               `json:"backend_config"`
	loopArgs
}

func (s *Server) spawnRun(ctx context.Context, a spawnRunArgs, _ *call) (string, error) {
	parts, said, errMessage := a.Message.read(s.isRemote(a.Agent, a.Backend))
	errMode := oneOf("session_mode", a.SessionMode, sessionModes)
	request, errRequest := a.request(sessionLimits)
	switch {
	case a.SessionMode == "resume" && a.SessionID == "":
		errRequest = errors.New(`session_mode "resume" needs a session_id`)
	case !filepath.IsAbs(a.Dir):
		errRequest = fmt.Errorf("cwd %q is relative; give an absolute path", a.Dir)
	}
	if err := errors.Join(errMessage, errMode, errRequest); err != nil {
		return "", err
	}
	if parts != nil && a.Prompt != "" {
		parts = slices.Insert(parts, 0, spec.TextPart(a.Prompt))
	}
	request.Tool = "spawn_run"
	request.Prompt = strings.TrimSpace(a.Prompt + "\n\n" + said)
	request.Parts = parts
	request.Address = a.Address
	request.Dir = a.Dir
	request.Role = a.Role
	request.Profile = a.Profile
	request.SessionID = a.SessionID
	request.Resume = a.SessionMode == "resume"
	request.CanAnswer = true
	if a.Metadata != nil {
		request.Metadata = jsonx.Raw(a.Metadata)
	}
	run, err := s.start(ctx, request)
	if err != nil {
		return "", err
	}
	return encode(s.headOf(run.First))
}

// continueArgs are the arguments of continue_run.
type continueArgs struct {
	runArgs
	Message message      `json:"input_message"`
	Address spec.Address `json:"backend_config"`
	loopArgs
}

// continueResult names the run that goes on. Its mode is "live" for the same run, and "resume" for a new one.
type continueResult struct {
	runHead
	Mode string `json:"mode"`
}

func (s *Server) continueRun(ctx context.Context, a continueArgs, _ *call) (string, error) {
	view, row, errRun := s.viewRun(ctx, a.RunID)
	parts, said, errMessage := a.Message.read(s.isRemote(view.Agent, ""))
	if err := errors.Join(errMessage, errRun); err != nil {
		return "", err
	}
	if row.Question != nil {
		if a.loopArgs != (loopArgs{}) {
			return "", errors.New("this run waits for an answer, and its settings cannot change; " +
				"give only run_id and input_message")
		}
		reply := delegate.Reply{Parts: parts, Address: a.Address}
		if err := s.manager.AnswerWith(ctx, view, row.Question.ID, said, reply); err != nil {
			return "", err
		}
		row.Status = store.Running
		return encode(continueResult{runHead: s.headOf(row), Mode: "live"})
	}
	if !hasEnded(row) {
		return "", fmt.Errorf("run %s is %s and asks nothing; wait for it, or cancel it", a.RunID, row.Status)
	}
	if view.ID != row.SessionID {
		return "", fmt.Errorf("the session of run %s was archived when its id was used again; start a new run", a.RunID)
	}
	request, err := a.request(sessionLimits)
	if err != nil {
		return "", err
	}
	request.Tool = "continue_run"
	request.Prompt = said
	request.Parts = parts
	request.Address = a.Address
	request.Role = row.Role
	request.Metadata = row.Metadata
	request.SessionID = view.ID
	request.Resume = true
	request.CanAnswer = true
	run, err := s.start(ctx, request)
	if err != nil {
		return "", err
	}
	return encode(continueResult{runHead: s.headOf(run.First), Mode: "resume"})
}

// cancelResult has no time if the run had already ended in another way.
type cancelResult struct {
	RunID       string       `json:"run_id"`
	Status      store.Status `json:"status"`
	CancelledAt *string      `json:"cancelled_at"`
}

func (s *Server) cancelRun(ctx context.Context, a runArgs, _ *call) (string, error) {
	view, row, err := s.viewRun(ctx, a.RunID)
	if err != nil {
		return "", err
	}
	row, _, err = s.manager.Abort(ctx, view, row.ID)
	if err != nil {
		return "", err
	}
	result := cancelResult{RunID: a.RunID, Status: row.Status}
	if row.Status == store.Cancelled {
		result.CancelledAt = row.EndedAt
	}
	return encode(result)
}
