package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/session"
)

// sessionArgs is the argument of every tool that concerns one session.
type sessionArgs struct {
	SessionID string `json:"sessionId"`
}

func (s *Server) sessionTools() []server.ServerTool {
	verbose := mcp.WithBoolean("verbose")
	return append(s.spawnTools(),
		newTool("init", "Check the engine, the policy and the backends, and learn what is missing. Optional.",
			s.checkUp, readsOnly,
			mcp.WithString("cwd")),
		newTool("models", "List the models that spawn can use, as backend/model.",
			s.models, readsOnly, offsetOption,
			mcp.WithString("filter")),
		newTool("wait",
			"Wait until a session ends or asks a question, and get the answers. Cancelling it leaves the delegates running.",
			blocks(s, s.wait), readsOnly,
			mcp.WithArray("sessionIds", mcp.WithStringItems(), mcp.Required()),
			mcp.WithBoolean("all", mcp.Description("Wait for every one to end")),
			mcp.WithInteger("timeout_seconds", mcp.DefaultNumber(defaultWait))),
		newTool("status", "Get a session's state, latest tool calls, last text and open questions.",
			s.status, readsOnly, sessionOption, verbose, offsetOption),
		newTool("sessions", "List the sessions, latest first.",
			s.listSessions, readsOnly, verbose, offsetOption,
			mcp.WithString("state", mcp.Enum(states...))),
		newTool("steer", "Give a running delegate a message, which it reads before its next turn.",
			s.steer, writes, sessionOption,
			mcp.WithString("message", mcp.Required())),
		s.allowTool(),
		newTool("answer", "Answer a delegate's question.",
			s.answer, writes, sessionOption,
			mcp.WithString("requestId", mcp.Required(), mcp.Description("The question's id")),
			mcp.WithString("value", mcp.Required())),
		newTool("abort", "Stop a running delegate. Its changes and conversation are kept.",
			s.abort, writes, sessionOption),
		newTool("forget", "Delete a finished session.",
			s.forget, destroys, sessionOption,
			mcp.WithBoolean("discard_changes", mcp.Description("Also delete changes that were not applied"))),
	)
}

// steerArgs are the arguments of steer.
type steerArgs struct {
	sessionArgs
	Message string `json:"message"`
}

// steerResult counts the messages that the delegate has yet to read.
type steerResult struct {
	SessionID string `json:"sessionId"`
	Steered   bool   `json:"steered"`
	Queued    int    `json:"queued"`
	Note      string `json:"note,omitempty"`
}

func (s *Server) steer(ctx context.Context, a steerArgs, _ *call) (string, error) {
	view, err := s.manager.History.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	queued, err := s.manager.Steer(ctx, view, a.Message)
	if err != nil {
		return "", err
	}
	result := steerResult{SessionID: a.SessionID, Steered: true, Queued: queued}
	if view.Agent != config.Builtin {
		result.Note = "Queued for the next turn: agent " + view.Agent + " takes no message before it has answered."
	}
	return encode(result)
}

// answerArgs are the arguments of answer. The value may also be JSON other than a string, such as true.
type answerArgs struct {
	sessionArgs
	RequestID string          `json:"requestId"`
	Value     json.RawMessage `json:"value"`
}

// answerResult confirms an answer.
type answerResult struct {
	SessionID string `json:"sessionId"`
	Answered  bool   `json:"answered"`
}

func (s *Server) answer(ctx context.Context, a answerArgs, _ *call) (string, error) {
	view, err := s.manager.History.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	if err := s.manager.Answer(ctx, view, a.RequestID, contentOf(a.Value)); err != nil {
		return "", err
	}
	return encode(answerResult{SessionID: a.SessionID, Answered: true})
}

// abortResult says whether there was still something to stop.
type abortResult struct {
	SessionID string `json:"sessionId"`
	Aborted   bool   `json:"aborted"`
	State     string `json:"state"`
}

func (s *Server) abort(ctx context.Context, a sessionArgs, _ *call) (string, error) {
	view, err := s.manager.History.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	row, aborted, err := s.manager.Abort(ctx, view, view.Last().ID)
	if err != nil {
		return "", err
	}
	return encode(abortResult{SessionID: a.SessionID, Aborted: aborted, State: stateOf(row)})
}

// forgetArgs are the arguments of forget.
type forgetArgs struct {
	sessionArgs
	Discard bool `json:"discard_changes"`
}

// forgetResult confirms that a session is gone.
type forgetResult struct {
	SessionID string `json:"sessionId"`
	Forgotten bool   `json:"forgotten"`
	// Kept is the directory with the files that its applies replaced, and that git does not have.
	Kept string `json:"overwritten_files_kept_in,omitempty"`
}

func (s *Server) forget(ctx context.Context, a forgetArgs, _ *call) (string, error) {
	kept, err := s.manager.Forget(ctx, a.SessionID, a.Discard)
	if errors.Is(err, session.ErrUnapplied) {
		return "", fmt.Errorf("%w; apply them, or set discard_changes", err)
	}
	if err != nil {
		return "", err
	}
	return encode(forgetResult{SessionID: a.SessionID, Forgotten: true, Kept: kept})
}
