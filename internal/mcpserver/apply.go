package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// maxDiscarded keeps a long list from crowding out the rest of a result. The command line prints it whole.
const maxDiscarded = 50

// setArgs name one session or several.
type setArgs struct {
	sessionArgs
	SessionIDs []string `json:"sessionIds"`
}

func (a setArgs) ids() ([]string, error) {
	switch {
	case a.SessionID == "" && len(a.SessionIDs) == 0:
		return nil, errors.New(`give the argument "sessionId", or "sessionIds" for several`)
	case a.SessionID == "":
		return a.SessionIDs, nil
	case len(a.SessionIDs) > 0:
		return nil, errors.New(`give "sessionId" or "sessionIds", not both`)
	}
	return []string{a.SessionID}, nil
}

// request names the same part of each session's changes.
func (a setArgs) request(part land.Selection) (request land.Request, _ error) {
	ids, err := a.ids()
	for _, id := range ids {
		part.SessionID = id
		request.Sessions = append(request.Sessions, part)
	}
	return request, err
}

func (s *Server) verifyChanges(ctx context.Context, a setArgs, c *call) (string, error) {
	request, err := a.request(land.Selection{})
	if err != nil {
		return "", err
	}
	return s.withinLimit(ctx, c, jsonx.Raw(a), func(ctx context.Context, report func(string)) (string, error) {
		request.Progress = report
		verified, err := s.manager.Changes.Verify(ctx, request)
		if err != nil {
			return "", err
		}
		fitted := evidenceOf(store.Delegation{}, nil, &verified.Verify, maxResult/8)
		return encode(land.Verified{Verify: *fitted.Verify, Clashes: fitRefusals(verified.Clashes, maxResult/3)})
	})
}

// fitRefusals shortens them to about room bytes in all. Each keeps its sessions.
func fitRefusals(all []land.Refusal, room int) []land.Refusal {
	fitted := slices.Clone(all)
	for i := range fitted {
		r := &fitted[i]
		share := room / len(all) / 3
		r.Reason = clip(r.Reason, share)
		r.Output = fit(r.Output, share)
		r.Broken = firstThatFit(r.Broken, &share)
		r.Conflicts = firstThatFit(r.Conflicts, &share)
	}
	return take(&pager{room: 2 * room}, fitted)
}

// applyArgs are the arguments of apply_changes.
type applyArgs struct {
	setArgs
	Paths    []string   `json:"paths"`
	Try      *jsonx.Int `json:"try"`
	Revision string     `json:"revision"`
	Branch   string     `json:"branch"`
	Message  string     `json:"message"`
	Repair   bool       `json:"repair"`
	NoVerify bool       `json:"no_verify"`
}

// landedResult says what an apply did with each path of one session.
type landedResult struct {
	SessionID string             `json:"sessionId"`
	Commit    string             `json:"commit,omitempty"`
	Repaired  bool               `json:"repaired,omitempty"`
	Applied   []wire.Path        `json:"applied"`
	Withheld  []changes.Withheld `json:"withheld"`
	Discarded []wire.Path        `json:"discarded,omitempty"`
	// Unlisted counts the applied and withheld paths for which there was no room.
	Unlisted int `json:"unlisted,omitempty"`
}

// applyResult has the fields of its one session, or for sessionIds the lists.
type applyResult struct {
	*landedResult
	Branch  string         `json:"branch,omitempty"`
	Checked string         `json:"checked,omitempty"`
	Refused []land.Refusal `json:"refused,omitempty"`
	Landed  []landedResult `json:"landed,omitempty"`
	// Omitted counts the sessions for which those had no room.
	Omitted int    `json:"omitted,omitempty"`
	Notice  string `json:"notice,omitempty"`
}

func (s *Server) applyChanges(ctx context.Context, a applyArgs, c *call) (string, error) {
	if a.Paths != nil && len(a.Paths) == 0 {
		return "", errors.New("paths is empty; leave it out to apply everything")
	}
	part, errTry := selectionArgs{Paths: a.Paths, Try: a.Try}.selection()
	part.Revision = a.Revision
	request, errIDs := a.request(part)
	if err := errors.Join(errIDs, errTry); err != nil {
		return "", err
	}
	request.Branch = a.Branch
	request.Message = a.Message
	request.NoVerify = a.NoVerify
	return s.withinLimit(ctx, c, jsonx.Raw(a), func(ctx context.Context, report func(string)) (string, error) {
		request.Progress = report
		landing, err := s.manager.Land(ctx, request, a.Repair)
		if errors.As(err, new(*land.UncheckedError)) {
			return "", fmt.Errorf("%w\nno_verify applies without a check", err)
		}
		if err != nil {
			return "", err
		}
		if len(landing.Landed) == 0 {
			return "", fmt.Errorf("%w\n%s\n%s", landing.Err(), landing.Refused[0].Output, a.remedy(landing))
		}
		return encode(a.resultOf(landing))
	})
}

// remedy says what the caller can do about the refusals.
func (a applyArgs) remedy(landing land.Landing) string {
	return landing.Remedy(a.Repair, "repair=true", "no_verify=true")
}

func (a applyArgs) resultOf(landing land.Landing) applyResult {
	result := applyResult{Branch: a.Branch, Checked: clip(landing.Checked, 600)}
	result.Refused = fitRefusals(landing.Refused, maxResult/4)
	result.Notice = clip(strings.TrimSpace(strings.Join(landing.Notices, " ")+" "+a.remedy(landing)), 800)
	const fixedBytes = 160 // of a session without its paths
	room := pageBytes - sizeOf(result)
	for _, landed := range landing.Landed {
		// What was not applied matters most, so it gets its room first.
		p := &pager{room: room/len(landing.Landed) - fixedBytes}
		own := landedResult{SessionID: landed.SessionID, Commit: landed.Commit, Repaired: landed.Repaired}
		own.Discarded = take(p, firstOf(landed.Discarded, maxDiscarded))
		own.Withheld = take(p, landed.Withheld)
		own.Applied = take(p, landed.Applied)
		own.Unlisted = len(landed.Applied) + len(landed.Withheld) - len(own.Applied) - len(own.Withheld)
		result.Landed = append(result.Landed, own)
	}
	if a.SessionID != "" {
		result.landedResult = &result.Landed[0]
		result.Landed = nil
		return result
	}
	result.Landed = take(&pager{room: room}, result.Landed)
	result.Omitted = len(landing.Landed) + len(landing.Refused) - len(result.Landed) - len(result.Refused)
	return result
}

// undoResult lists the paths that are staged again, and counts those for which there was no room.
type undoResult struct {
	SessionID string      `json:"sessionId,omitempty"`
	Undone    []wire.Path `json:"undone"`
	Unlisted  int         `json:"unlisted,omitempty"`
}

func (s *Server) undoChanges(ctx context.Context, a setArgs, _ *call) (string, error) {
	ids, err := a.ids()
	if err != nil {
		return "", err
	}
	// The result of an apply that nobody has fetched may no longer be true.
	s.jobs.mu.Lock()
	s.jobs.dropEnded(0)
	s.jobs.mu.Unlock()
	all, err := s.manager.Changes.Undo(ctx, ids...)
	var paths []wire.Path
	for _, undone := range all {
		paths = append(paths, undone.Paths...)
		if err != nil {
			err = fmt.Errorf("%w\nSession %s was undone before that", err, undone.SessionID)
		}
	}
	if err != nil {
		return "", err
	}
	listed := take(newPager(0), paths)
	return encode(undoResult{SessionID: a.SessionID, Undone: listed, Unlisted: len(paths) - len(listed)})
}
