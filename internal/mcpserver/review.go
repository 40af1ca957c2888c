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
)

// maxLeftOut keeps a long list from crowding out the rest of a result. The command line prints it whole.
const maxLeftOut = 100

func (s *Server) reviewTools() []server.ServerTool {
	paths := mcp.WithArray("paths", mcp.WithStringItems(), mcp.Description("Files, directories or globs"))
	try := mcp.WithInteger("try", mcp.Description("Default: the kept one"))
	oneSession := mcp.WithString("sessionId")
	sessions := mcp.WithArray("sessionIds", mcp.WithStringItems())
	return []server.ServerTool{
		newTool("get_changes",
			"Review what a staged session changed: its files, what is withheld and why, and the diff.",
			s.getChanges, readsOnly, sessionOption, paths, try, offsetOption),
		newTool("verify_changes",
			"Run the tests on the changes of one or more sessions together, on the project as it is now. Uses no model.",
			blocks(s, s.verifyChanges), readsOnly, oneSession, sessions),
		newTool("apply_changes",
			"Write staged changes to the real project, or commit them to a branch. "+
				"It checks a set, or a stale verdict, first, and leaves out what conflicts or breaks a test.",
			blocks(s, s.applyChanges), effects{writes: true, destroys: true, callsModel: true}.option(),
			oneSession, sessions, paths, try,
			mcp.WithString("revision", mcp.Description("Default: the last one that get_changes showed")),
			mcp.WithString("branch", mcp.Description("One commit per session; the working tree stays")),
			mcp.WithString("message"),
			mcp.WithBoolean("repair", mcp.Description("Send what clashes back to its delegate, then land it")),
			mcp.WithBoolean("no_verify")),
		newTool("undo_changes",
			"Take a session's last apply or commit back, and stage its changes again: all, or on a conflict none.",
			s.undoChanges, destroys, oneSession, sessions),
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
	return land.Selection{SessionID: a.SessionID, Try: changes.TryID{Number: try}, Choice: changes.Choice{Paths: a.Paths}}, err
}

// changesArgs are the arguments of get_changes.
type changesArgs struct {
	selectionArgs
	Offset *jsonx.Int `json:"offset"`
}

// changesResult is one page of a review.
type changesResult struct {
	SessionID string `json:"sessionId"`
	// Summary counts all of the changes, on every page.
	Summary string `json:"summary"`
	changes.Review
	Diff string `json:"diff"`
	// WithheldDiff has the edits to protected files.
	WithheldDiff string `json:"withheld_diff,omitempty"`
	Next         *int   `json:"next_offset,omitempty"`
}

// getChanges pages through the files, the withheld ones, the packages and the ignored files, then the bytes of the diff.
func (s *Server) getChanges(ctx context.Context, a changesArgs, _ *call) (string, error) {
	offset, errOffset := position("offset", a.Offset)
	chosen, errTry := a.selection()
	if err := errors.Join(errOffset, errTry); err != nil {
		return "", err
	}
	look := land.FromStart
	if offset > 0 {
		look = land.LaterPage
	}
	review, err := s.manager.Changes.Review(ctx, chosen, look)
	if err != nil {
		return "", err
	}
	masker, err := s.manager.Changes.Masker(review)
	if err != nil {
		return "", err
	}
	diff := review.ShortDiff()
	if len(a.Paths) == 0 && len(diff) > pageBytes {
		diff = review.DiffWithoutRepeats()
	}
	masked := masker.Mask(diff, "the diff")
	if len(review.Protected) > 0 {
		const notice = "Only the user can apply withheld_diff, by naming each file to `paddock apply` in a terminal."
		review.Notices = append(review.Notices, notice)
	}
	if masked != diff {
		const notice = "The diff has marks in place of secret values. apply_changes writes the real ones."
		review.Notices = append(review.Notices, notice)
	}
	result := changesResult{SessionID: a.SessionID, Summary: review.Totals(), Review: review.Review}
	p := newPager(offset)
	p.room -= sizeOf(review.Notices)
	result.Files = take(p, review.Files)
	result.Withheld = take(p, review.Withheld)
	result.Packages = take(p, review.Packages)
	result.LeftOut = take(p, firstOf(review.LeftOut, maxLeftOut))
	result.Diff = p.text(text.Escaped(masked))
	result.WithheldDiff = p.text(text.Escaped(masker.Mask(review.ProtectedDiff(), "the diff")))
	result.Next = p.next()
	return encode(result)
}
