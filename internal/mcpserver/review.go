package mcpserver

import (
	"context"
	"errors"
	"math"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// These keep a long list from crowding out the rest of a result. The command line prints them whole.
const (
	maxLeftOut   = 100
	maxDiscarded = 50
)

func (s *Server) reviewTools() []server.ServerTool {
	paths := mcp.WithArray("paths", mcp.WithStringItems(), mcp.Description("Files or directories; default: all"))
	try := mcp.WithInteger("try", mcp.Description("Default: the kept one"))
	return []server.ServerTool{
		newTool("get_changes",
			"Review what a staged session changed: its files, what is withheld and why, and the diff.",
			s.getChanges, readsOnly, sessionOption, paths, try, offsetOption),
		newTool("apply_changes",
			"Write a staged session's changes to the real project: all, or on a conflict none. Never commits.",
			s.applyChanges, destroys, sessionOption, paths, try,
			mcp.WithString("revision", mcp.Description("Default: the last one that get_changes showed"))),
		newTool("undo_changes",
			"Take a session's last apply back out of the project, and stage its changes again: all, or on a conflict none.",
			s.undoChanges, destroys, sessionOption),
	}
}

// selectionArgs name changes.
type selectionArgs struct {
	sessionArgs
	Paths []string   `json:"paths"`
	Try   *jsonx.Int `json:"try"`
}

func (a selectionArgs) selection() (land.Selection, error) {
	try, err := within("try", a.Try, bounds{low: 1, high: math.MaxInt32})
	return land.Selection{SessionID: a.SessionID, Try: changes.TryID{Number: try}, Paths: a.Paths}, err
}

// changesArgs are the arguments of get_changes.
type changesArgs struct {
	selectionArgs
	Offset *jsonx.Int `json:"offset"`
}

// changesResult is one page of a review.
type changesResult struct {
	SessionID string `json:"sessionId"`
	changes.Review
	Diff string `json:"diff"`
	Next *int   `json:"next_offset,omitempty"`
}

// getChanges pages through the files, the withheld ones, the packages and the ignored files, then the bytes of the diff.
func (s *Server) getChanges(ctx context.Context, a changesArgs, _ *call) (string, error) {
	offset, errOffset := position("offset", a.Offset)
	chosen, errTry := a.selection()
	if err := errors.Join(errOffset, errTry); err != nil {
		return "", err
	}
	review, err := s.manager.Changes.Review(ctx, chosen, offset == 0)
	if err != nil {
		return "", err
	}
	diff, err := s.manager.Changes.MaskedDiff(review)
	if err != nil {
		return "", err
	}
	if diff != review.ShortDiff() {
		const notice = "The diff has marks in place of secret values. apply_changes writes the real ones."
		review.Notices = append(review.Notices, notice)
	}
	result := changesResult{SessionID: a.SessionID, Review: review.Review}
	p := newPager(offset)
	result.Files = take(p, review.Files)
	result.Withheld = take(p, review.Withheld)
	result.Packages = take(p, review.Packages)
	result.LeftOut = take(p, firstOf(review.LeftOut, maxLeftOut))
	result.Diff = p.text(text.Escaped(diff))
	result.Next = p.next()
	return encode(result)
}

// applyArgs are the arguments of apply_changes.
type applyArgs struct {
	selectionArgs
	Revision string `json:"revision"`
}

// applyResult says what an apply did with each path.
type applyResult struct {
	SessionID string             `json:"sessionId"`
	Applied   []wire.Path        `json:"applied"`
	Withheld  []changes.Withheld `json:"withheld"`
	Discarded []wire.Path        `json:"discarded,omitempty"`
	Notice    string             `json:"notice,omitempty"`
	// Unlisted counts the applied and withheld paths for which there was no room.
	Unlisted int `json:"unlisted,omitempty"`
}

func (s *Server) applyChanges(ctx context.Context, a applyArgs, _ *call) (string, error) {
	if a.Paths != nil && len(a.Paths) == 0 {
		return "", errors.New("paths is empty; leave it out to apply everything")
	}
	chosen, err := a.selection()
	if err != nil {
		return "", err
	}
	done, err := s.manager.Changes.Apply(ctx, chosen, a.Revision)
	if err != nil {
		return "", err
	}
	result := applyResult{SessionID: a.SessionID, Notice: done.Notice}
	// What was not applied matters most, so it gets its room first.
	p := newPager(0)
	result.Discarded = take(p, firstOf(done.Discarded, maxDiscarded))
	result.Withheld = take(p, done.Withheld)
	result.Applied = take(p, done.Applied)
	result.Unlisted = len(done.Applied) + len(done.Withheld) - len(result.Applied) - len(result.Withheld)
	return encode(result)
}

// undoResult lists the paths that are staged again, and counts those for which there was no room.
type undoResult struct {
	SessionID string      `json:"sessionId"`
	Undone    []wire.Path `json:"undone"`
	Unlisted  int         `json:"unlisted,omitempty"`
}

func (s *Server) undoChanges(ctx context.Context, a sessionArgs, _ *call) (string, error) {
	undone, err := s.manager.Changes.Undo(ctx, a.SessionID)
	if err != nil {
		return "", err
	}
	listed := take(newPager(0), undone)
	return encode(undoResult{SessionID: a.SessionID, Undone: listed, Unlisted: len(undone) - len(listed)})
}
