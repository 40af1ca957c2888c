package mcpserver

import (
	"context"
	"errors"
	"math"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

type (
	changesArgs struct {
		SessionID string     `json:"sessionId"`
		Paths     []string   `json:"paths"`
		Offset    *jsonx.Int `json:"offset"`
	}
	applyArgs struct {
		SessionID string   `json:"sessionId"`
		Paths     []string `json:"paths"`
		Revision  string   `json:"revision"`
	}
)

// These keep a long list from crowding out the rest of a result. The command line prints them whole.
const (
	maxLeftOut   = 100
	maxDiscarded = 50
)

func firstOf(paths []wire.Path, n int) []wire.Path { return paths[:min(len(paths), n)] }

var sessionOption = mcp.WithString("sessionId", mcp.Required())

func (s *Server) reviewTools() []server.ServerTool {
	paths := mcp.WithArray("paths", mcp.WithStringItems(), mcp.Description("Files or directories; default: all"))
	return []server.ServerTool{
		newTool("get_changes", "Review what a staged session changed: its files, what is withheld and why, and the diff.",
			s.getChanges, effects{}.option(), sessionOption, paths, offsetOption),
		newTool("apply_changes", "Write a staged session's changes to the real project: all, or on a conflict none. Never commits.",
			s.applyChanges, effects{writes: true, destroys: true}.option(), sessionOption, paths,
			mcp.WithString("revision", mcp.Description("Default: the last one that get_changes showed"))),
		newTool("undo_changes", "Take a session's last apply back out of the project, and stage its changes again: all, or on a conflict none.",
			s.undoChanges, effects{writes: true, destroys: true}.option(), sessionOption),
	}
}

// getChanges pages through the files, then the withheld and the ignored ones, then the bytes of the diff.
func (s *Server) getChanges(ctx context.Context, a changesArgs, _ *call) (string, error) {
	offset, err := within("offset", a.Offset, 0, 0, math.MaxInt32)
	if err != nil {
		return "", err
	}
	look := s.manager.Changes
	if offset > 0 {
		look = s.manager.MoreChanges
	}
	review, err := look(ctx, a.SessionID, a.Paths)
	if err != nil {
		return "", err
	}
	result := struct {
		SessionID string `json:"sessionId"`
		changes.Review
		Diff string `json:"diff"`
		Next *int   `json:"next_offset,omitempty"`
	}{SessionID: a.SessionID, Review: review}
	p := newPager(offset)
	result.Files, result.Withheld = take(p, review.Files), take(p, review.Withheld)
	result.LeftOut = take(p, firstOf(review.LeftOut, maxLeftOut))
	result.Diff = p.text(text.Escaped(review.Diff()))
	result.Next = p.next()
	return string(jsonx.Raw(result)), nil
}

func (s *Server) applyChanges(ctx context.Context, a applyArgs, _ *call) (string, error) {
	if a.Paths != nil && len(a.Paths) == 0 {
		return "", errors.New("paths is empty; leave it out to apply everything")
	}
	done, err := s.manager.Apply(ctx, a.SessionID, a.Paths, a.Revision)
	if err != nil {
		return "", err
	}
	p := newPager(0)
	discarded := take(p, firstOf(done.Discarded, maxDiscarded))
	withheld := take(p, done.Withheld)
	applied := take(p, done.Applied)
	return string(jsonx.Raw(struct {
		SessionID string             `json:"sessionId"`
		Applied   []wire.Path        `json:"applied"`
		Withheld  []changes.Withheld `json:"withheld"`
		Discarded []wire.Path        `json:"discarded,omitempty"`
		Unlisted  int                `json:"unlisted,omitempty"`
	}{a.SessionID, applied, withheld, discarded, len(done.Applied) + len(done.Withheld) - len(applied) - len(withheld)})), nil
}

func (s *Server) undoChanges(ctx context.Context, a sessionArgs, _ *call) (string, error) {
	undone, err := s.manager.Undo(ctx, a.SessionID)
	listed := take(newPager(0), undone)
	return encode(struct {
		sessionArgs
		Undone   []wire.Path `json:"undone"`
		Unlisted int         `json:"unlisted,omitempty"`
	}{a, listed, len(undone) - len(listed)}, err)
}
