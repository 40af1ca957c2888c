package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	defaultWait = 50
	maxWait     = 24 * 60 * 60
)

type (
	sessionArgs struct {
		SessionID string `json:"sessionId"`
	}
	waitArgs struct {
		SessionIDs []string   `json:"sessionIds"`
		All        bool       `json:"all"`
		Timeout    *jsonx.Int `json:"timeout_seconds"`
	}
	statusArgs struct {
		sessionArgs
		Verbose bool       `json:"verbose"`
		Offset  *jsonx.Int `json:"offset"`
	}
	listArgs struct {
		State   string     `json:"state"`
		Verbose bool       `json:"verbose"`
		Offset  *jsonx.Int `json:"offset"`
	}
	steerArgs struct {
		sessionArgs
		Message string `json:"message"`
	}
	answerArgs struct {
		sessionArgs
		RequestID string          `json:"requestId"`
		Value     json.RawMessage `json:"value"`
	}
	forgetArgs struct {
		sessionArgs
		Discard bool `json:"discard_changes"`
	}
)

var offsetOption = mcp.WithInteger("offset", mcp.Description("The last page's next_offset"))

func (s *Server) sessionTools() []server.ServerTool {
	verbose, acts := mcp.WithBoolean("verbose"), effects{writes: true}.option()
	return append(s.spawnTools(),
		newTool("init", "Check the engine, the policy and the backends, and learn what is missing. Optional.", s.checkUp, effects{}.option(), mcp.WithString("cwd")),
		newTool("models", "List the models that spawn can use, as backend/model.", s.models, effects{}.option(), mcp.WithString("filter"), offsetOption),
		newTool("wait", "Wait until a session ends or asks a question, and get the answers. Cancelling it leaves the delegates running.", blocks(s, s.wait), effects{}.option(),
			mcp.WithArray("sessionIds", mcp.WithStringItems(), mcp.Required()), mcp.WithBoolean("all", mcp.Description("Wait for every one to end")),
			mcp.WithInteger("timeout_seconds", mcp.DefaultNumber(defaultWait))),
		newTool("status", "Get a session's state, latest tool calls, last text and open questions.", s.status, effects{}.option(), sessionOption, verbose, offsetOption),
		newTool("sessions", "List the sessions, latest first.", s.listSessions, effects{}.option(), mcp.WithString("state", mcp.Enum(states...)), verbose, offsetOption),
		newTool("steer", "Give a running delegate a message, which it reads before its next turn.", s.steer, acts, sessionOption, mcp.WithString("message", mcp.Required())),
		newTool("answer", "Answer a delegate's question.", s.answerQuestion, acts, sessionOption,
			mcp.WithString("requestId", mcp.Required(), mcp.Description("The question's id")), mcp.WithString("value", mcp.Required())),
		newTool("abort", "Stop a running delegate. Its changes and conversation are kept.", s.abort, acts, sessionOption),
		newTool("forget", "Delete a finished session.", s.forget, effects{writes: true, destroys: true}.option(), sessionOption,
			mcp.WithBoolean("discard_changes", mcp.Description("Also delete changes that were not applied"))),
	)
}

func encode[T any](result T, err error) (string, error) { return string(jsonx.Raw(result)), err }

func (s *Server) wait(ctx context.Context, a waitArgs, _ *call) (string, error) {
	seconds, err := within("timeout_seconds", a.Timeout, defaultWait, 0, maxWait)
	if err == nil && (len(a.SessionIDs) == 0 || len(a.SessionIDs) > maxBatch) {
		err = fmt.Errorf("sessionIds must name 1 to %d sessions", maxBatch)
	}
	if err != nil {
		return "", err
	}
	views, timedOut, err := s.manager.Wait(ctx, a.SessionIDs, a.All, time.Duration(seconds)*time.Second)
	if err != nil {
		return "", err
	}
	briefs, omitted, err := briefsOf(ctx, views)
	return encode(struct {
		Sessions []brief `json:"sessions"`
		TimedOut bool    `json:"timedOut"`
		Omitted  int     `json:"omitted,omitempty"`
	}{briefs, timedOut, omitted}, err)
}

func (s *Server) status(ctx context.Context, a statusArgs, _ *call) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	view, errView := s.manager.View(ctx, a.SessionID)
	if err := errors.Join(errOffset, errView); err != nil {
		return "", err
	}
	return encode(snapshotOf(ctx, s.manager.Host(), view, a.Verbose, offset))
}

func (s *Server) listSessions(ctx context.Context, a listArgs, _ *call) (string, error) {
	offset, errOffset := within("offset", a.Offset, 0, 0, math.MaxInt32)
	views, errViews := s.manager.Views(ctx)
	if err := errors.Join(errOffset, errViews, oneOf("state", a.State, states)); err != nil {
		return "", err
	}
	var all []listing
	for _, view := range views {
		if a.State == "" || a.State == stateOf(view.Last()) {
			all = append(all, listingOf(view, a.Verbose))
		}
	}
	p := newPager(offset)
	page := take(p, all)
	return encode(struct {
		Count    int       `json:"count"`
		Sessions []listing `json:"sessions"`
		Next     *int      `json:"next_offset,omitempty"`
	}{len(all), page, p.next()}, nil)
}

func oneOf(name, value string, choices []string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("%s must be one of %s", name, strings.Join(choices, ", "))
	}
	return nil
}

func (s *Server) steer(ctx context.Context, a steerArgs, _ *call) (string, error) {
	view, err := s.manager.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	queued, err := s.manager.Steer(ctx, view, a.Message)
	note := ""
	if view.Agent != config.Builtin {
		note = "Queued for the next turn: agent " + view.Agent + " takes no message before it has answered."
	}
	return encode(struct {
		sessionArgs
		Steered bool   `json:"steered"`
		Queued  int    `json:"queued"`
		Note    string `json:"note,omitempty"`
	}{a.sessionArgs, true, queued, note}, err)
}

func (s *Server) answerQuestion(ctx context.Context, a answerArgs, _ *call) (string, error) {
	view, err := s.manager.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	value, err := jsonx.Lenient[string](a.Value)
	if err != nil {
		value = string(a.Value) // such as true
	}
	return encode(struct {
		sessionArgs
		Answered bool `json:"answered"`
	}{a.sessionArgs, true}, s.manager.Answer(ctx, view, a.RequestID, value))
}

func (s *Server) abort(ctx context.Context, a sessionArgs, _ *call) (string, error) {
	view, err := s.manager.View(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	row, aborted, err := s.manager.Abort(ctx, view, view.Last().ID)
	return encode(struct {
		sessionArgs
		Aborted bool   `json:"aborted"`
		State   string `json:"state"`
	}{a, aborted, stateOf(row)}, err)
}

func (s *Server) forget(ctx context.Context, a forgetArgs, _ *call) (string, error) {
	kept, err := s.manager.Forget(ctx, a.SessionID, a.Discard)
	if errors.Is(err, session.ErrUnapplied) {
		err = fmt.Errorf("%w; apply them, or set discard_changes", err)
	}
	return encode(struct {
		sessionArgs
		Forgotten bool `json:"forgotten"`
		// Kept is the directory with the files that its applies replaced, and that git does not have.
		Kept string `json:"overwritten_files_kept_in,omitempty"`
	}{a.sessionArgs, true, kept}, err)
}
