package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	// defaultWait and maxWait are in seconds.
	defaultWait = 50
	maxWait     = 24 * 60 * 60
	// minFieldBytes is the room for each long field of a brief, however many share a result.
	minFieldBytes = 80
	// textKeyBytes is what the keys of a last text and of its offset take.
	textKeyBytes = 40
)

// waitArgs are the arguments of wait.
type waitArgs struct {
	SessionIDs []string   `json:"sessionIds"`
	All        bool       `json:"all"`
	Timeout    *jsonx.Int `json:"timeout_seconds"`
}

// waitResult describes the sessions, and counts those for which there was no room.
type waitResult struct {
	Sessions []brief `json:"sessions"`
	TimedOut bool    `json:"timedOut"`
	Omitted  int     `json:"omitted,omitempty"`
}

// A brief is what a caller needs of a session to act on it.
type brief struct {
	SessionID  string           `json:"sessionId"`
	Label      string           `json:"label,omitempty"`
	State      string           `json:"state"`
	LastText   string           `json:"lastText,omitempty"`
	Structured json.RawMessage  `json:"structuredOutput,omitempty"`
	Next       *int             `json:"next_offset,omitempty"`
	Questions  []store.Question `json:"questions,omitempty"`
	Notices    []string         `json:"notices,omitempty"`
	Error      string           `json:"error,omitempty"`
	evidence

	// wholeText is the last text, of which LastText gets as much as there is room for.
	wholeText string
}

func (s *Server) wait(ctx context.Context, a waitArgs, c *call) (string, error) {
	seconds, err := within("timeout_seconds", a.Timeout, bounds{high: maxWait, fallback: defaultWait})
	if err != nil {
		return "", err
	}
	if len(a.SessionIDs) == 0 || len(a.SessionIDs) > maxBatch {
		return "", fmt.Errorf("sessionIds must name 1 to %d sessions", maxBatch)
	}
	views, timedOut, err := s.manager.History.Wait(ctx, a.SessionIDs, a.All, min(time.Duration(seconds)*time.Second, c.patience))
	if err != nil {
		return "", err
	}
	var briefs []brief
	for _, view := range views {
		var digest history.Digest
		if hasEnded(view.Last()) {
			digest, err = s.manager.History.Digest(ctx, view)
			if err != nil {
				return "", err
			}
		}
		briefs = append(briefs, briefOf(view, digest, max(maxResult/8/len(views), minFieldBytes)))
	}
	briefs = dropUntilTheyFit(briefs)
	shareRoom(briefs)
	return encode(waitResult{Sessions: briefs, TimedOut: timedOut, Omitted: len(views) - len(briefs)})
}

// briefOf cuts each field that can be long to about room bytes. It shows nothing of the last text yet.
func briefOf(view history.View, digest history.Digest, room int) brief {
	last := view.Last()
	b := brief{
		SessionID:  view.ID,
		Label:      view.Label,
		State:      stateOf(last),
		Structured: digest.Structured,
		Questions:  questionsOf(last),
		Notices:    digest.Notices,
		Error:      clip(last.Error, room),
		evidence:   evidenceOf(last, digest.Changes, digest.Verify, room),
		wholeText:  digest.LastText,
	}
	if len(b.Structured) > 4*room {
		b.Structured = nil
		b.Notices = slices.Insert(b.Notices, 0, "structuredOutput is too long to show; lastText is the same JSON")
	}
	b.Notices = clipAll(b.Notices, room)
	if sizeOf(b) > 6*room {
		b.dropDiff()
	}
	return b
}

// showText shows the part of the last text, from offset, that fits. The caller gets the rest from status.
func (b *brief) showText(offset, room int) {
	p := &pager{start: offset, room: room}
	b.LastText = p.text(b.wholeText)
	b.Next = p.next()
}

// isBusy reports whether a session has nothing for the caller to act on.
func (b brief) isBusy() bool {
	return len(b.Questions) == 0 && (b.State == stateStarting || b.State == stateRunning)
}

// dropUntilTheyFit leaves out the sessions for which a result has no room: first the busy ones, then the last ones.
// Each that has a last text keeps room for the offset that points to it.
func dropUntilTheyFit(briefs []brief) []brief {
	for i := range briefs {
		if briefs[i].wholeText != "" {
			briefs[i].Next = new(0)
		}
	}
	for len(briefs) > 1 && sizeOf(briefs) > filledBytes {
		i := slices.IndexFunc(briefs, brief.isBusy)
		if i < 0 {
			i = len(briefs) - 1
		}
		briefs = slices.Delete(briefs, i, i+1)
	}
	return briefs
}

// shareRoom divides the rest of a result among the last texts. Short ones come whole, and leave their share to the longer.
func shareRoom(briefs []brief) {
	var shortestFirst []*brief
	for i := range briefs {
		shortestFirst = append(shortestFirst, &briefs[i])
	}
	slices.SortFunc(shortestFirst, func(a, b *brief) int { return cmp.Compare(len(a.wholeText), len(b.wholeText)) })
	for served, b := range shortestFirst {
		room := filledBytes - sizeOf(briefs)
		share := room/(len(briefs)-served) - textKeyBytes
		if b.wholeText != "" && share > 0 {
			b.showText(0, share)
		}
	}
}

// evidence is what Paddock itself has seen of a delegation's work.
type evidence struct {
	Changes *store.Changes      `json:"changes,omitempty"`
	Verify  *store.Verification `json:"verify,omitempty"`
	Tries   []store.Try         `json:"tries,omitempty"`
}

// evidenceOf cuts each field that can be long to about room bytes. A diff is whole, or left out.
func evidenceOf(row store.Delegation, changes *store.Changes, verify *store.Verification, room int) evidence {
	e := evidence{Changes: changes, Verify: verify}
	for _, t := range row.Tries {
		t.Usage = nil
		e.Tries = append(e.Tries, t)
	}
	e.Tries = lastThatFit(e.Tries, room)
	if changes != nil {
		changes.Summary = clip(changes.Summary, room)
		changes.Flags = take(&pager{room: room / 2}, changes.Flags)
	}
	if verify != nil {
		verify.Command = clip(verify.Command, room/4)
		verify.Output = text.Tail(verify.Output, len(fit(verify.Output, room)))
		verify.Reason = clip(verify.Reason, room/2)
		verify.Summary = clip(verify.Summary, room/2)
		verify.Tests = fitTests(verify.Tests, room)
		verify.Files = take(&pager{room: room / 2}, verify.Files)
	}
	if sizeOf(e) > 5*room {
		e.dropDiff()
	}
	return e
}

// fitTests keeps every count, and as many of the names as have room. The more telling ones come first.
func fitTests(tests *store.Tests, room int) *store.Tests {
	if tests == nil {
		return nil
	}
	fitted := *tests
	for _, group := range []*store.Names{
		&fitted.Broken, &fitted.Missing, &fitted.Fixed, &fitted.Failing, &fitted.NewNotRun, &fitted.Unopened,
		&fitted.Generated, &fitted.Flaky, &fitted.NewPassAnyway, &fitted.Known,
	} {
		group.Names = firstThatFit(group.Names, &room)
	}
	fitted.Changed = firstThatFit(fitted.Changed, &room)
	return &fitted
}

// firstThatFit takes what it returns off the room.
func firstThatFit[T any](items []T, room *int) []T {
	for i, item := range items {
		if sizeOf(item) > *room {
			return items[:i]
		}
		*room -= sizeOf(item)
	}
	return items
}

func (e evidence) dropDiff() {
	if e.Changes != nil {
		e.Changes.Diff = ""
	}
}
