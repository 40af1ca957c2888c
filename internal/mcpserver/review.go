package mcpserver

import (
	"context"
	"errors"
	"math"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/text"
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

var sessionOption = mcp.WithString("sessionId", mcp.Required())

func (s *Server) reviewTools() []server.ServerTool {
	paths := mcp.WithArray("paths", mcp.WithStringItems(), mcp.Description("Files or directories; default: all"))
	return []server.ServerTool{
		newTool("get_changes", "Review what a staged session changed: its files, what is withheld and why, and the diff.",
			s.getChanges, effects{}.option(), sessionOption, paths, offsetOption),
		newTool("apply_changes", "Write a staged session's changes to the real project: all, or on a conflict none. Never commits.",
			s.applyChanges, effects{writes: true, destroys: true}.option(), sessionOption, paths,
			mcp.WithString("revision", mcp.Description("Default: the last one that get_changes showed"))),
	}
}

// getChanges pages through the files, then the withheld ones, then the bytes of the diff.
func (s *Server) getChanges(ctx context.Context, a changesArgs, _ *call) (string, error) {
	offset, err := within("offset", a.Offset, 0, 0, math.MaxInt32)
	if err != nil {
		return "", err
	}
	review, err := s.manager.Changes(ctx, a.SessionID, a.Paths)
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
	withheld, applied := take(p, done.Withheld), take(p, done.Applied)
	return string(jsonx.Raw(struct {
		SessionID string             `json:"sessionId"`
		Applied   []wire.Path        `json:"applied"`
		Withheld  []changes.Withheld `json:"withheld"`
		Unlisted  int                `json:"unlisted,omitempty"`
	}{a.SessionID, applied, withheld, len(done.Applied) + len(done.Withheld) - len(applied) - len(withheld)})), nil
}
