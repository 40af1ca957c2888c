package history

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/store"
)

// Recent returns the latest delegations of every process, newest first.
func (h *History) Recent(ctx context.Context, limit int) ([]store.Delegation, error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	return log.Recent(ctx, 0, limit)
}

// An Entry is a delegation in a list for a person.
type Entry struct {
	Row store.Delegation
	// Label is its session's.
	Label string
	// Standing is filled in only for the last delegation of a session.
	Standing
	// Activity says what a running delegate is doing, and Grounds why staged changes have their verdict.
	// Only Board fills them in.
	Activity, Grounds string
}

// Verdict returns the latest on its changes, or "".
func (e Entry) Verdict() store.Verdict {
	if e.Verify != nil {
		return e.Verify.Verdict
	}
	return e.Row.Verdict
}

// VerdictNow is Verdict for a column, with a mark if it is stale.
func (e Entry) VerdictNow() string {
	if e.Stale != "" {
		return string(e.Verdict()) + " (stale)"
	}
	return string(e.Verdict())
}

// ProjectName returns the last part of the working directory's path, or "".
func (e Entry) ProjectName() string {
	_, name := filepath.Split(e.Row.Project)
	return name
}

// entries describes rows that are sorted with the newest first.
func (h *History) entries(ctx context.Context, log *store.Store, rows []store.Delegation) []Entry {
	all := []Entry{}
	seen := map[int64]bool{}
	for _, row := range rows {
		session, _ := log.SessionOf(ctx, row) // one that cannot be read must not hide the others
		entry := Entry{Row: row, Label: session.Label}
		if !seen[session.Key] {
			entry.Standing = h.standing(session, row)
		}
		seen[session.Key] = true
		all = append(all, entry)
	}
	return all
}

// Latest adds to Recent the last delegations of up to older further sessions that have unapplied changes.
// It also counts the sessions with such changes that are still not listed.
func (h *History) Latest(ctx context.Context, limit, older int) (_ []Entry, unlisted int, _ error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, 0, err
	}
	rows, err := log.Recent(ctx, 0, limit)
	if err != nil {
		return nil, 0, err
	}
	oldest := int64(math.MaxInt64)
	if len(rows) > 0 {
		oldest = rows[len(rows)-1].ID
	}
	more, count, err := log.UnappliedBefore(ctx, oldest, older)
	return h.entries(ctx, log, append(rows, more...)), count - len(more), err
}

// Board returns a page of all sessions, each by its last delegation, and counts them. The running ones come first.
// It reads nothing of those on other pages.
func (h *History) Board(ctx context.Context, offset, limit int) (_ []Entry, total int, _ error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, 0, err
	}
	running, err := log.Unfinished(ctx)
	if err != nil {
		return nil, 0, err
	}
	running = slices.DeleteFunc(running, func(row store.Delegation) bool { return row.SessionKey == 0 })
	slices.SortFunc(running, func(a, b store.Delegation) int { return cmp.Compare(b.ID, a.ID) })
	rows := running[min(offset, len(running)):min(offset+limit, len(running))]
	finished, total, err := log.Finished(ctx, max(offset-len(running), 0), limit-len(rows))
	page := h.entries(ctx, log, slices.Concat(rows, finished))
	for i, entry := range page {
		if entry.Row.Owner == "" && !entry.Staged {
			continue
		}
		last, _ := log.LastEvent(ctx, entry.Row.ID) // without it, nothing is said
		if entry.Row.Owner != "" {
			page[i].Activity = activity(entry.Row, last)
		} else if verify := cmp.Or(entry.Verify, last.Data.Verify); verify != nil {
			page[i].Grounds = verdictLine(*verify)
		}
	}
	return page, total, err
}

// activity says what a running delegate is doing, by its last event.
func activity(row store.Delegation, last store.Event) string {
	switch {
	case row.Question != nil:
		return row.Question.Title
	case row.Status == store.Queued:
		return "waiting for its turn"
	case StartsCall(last):
		return Call(last.Data)
	case last.Type == store.AgentMessage:
		return "finishing"
	}
	return "thinking"
}

// Listed is a delegation in a list, and its session. That of a single completion is empty.
type Listed struct {
	Row  store.Delegation
	View View
}

// OfCaller returns the unfinished delegations of the programs that started this process.
// Those that wait for an answer come first. Each view holds only its own row.
func (h *History) OfCaller(ctx context.Context) ([]Listed, error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := log.Unfinished(ctx)
	var asking, working []Listed
	for _, row := range rows {
		if !slices.Contains(h.host.Ancestors(), row.Host) {
			continue
		}
		session, _ := log.SessionOf(ctx, row) // a single completion has none
		listed := Listed{Row: row, View: View{Session: session, Rows: []store.Delegation{row}, log: log}}
		if row.Question != nil {
			asking = append(asking, listed)
		} else {
			working = append(working, listed)
		}
	}
	return append(asking, working...), err
}

// Filter chooses delegations. An empty field matches all.
type Filter struct {
	Status       store.Status
	Backend, Dir string
}

func (f Filter) matches(v View, row store.Delegation) bool {
	return (f.Status == "" || f.Status == row.Status) &&
		(f.Backend == "" || f.Backend == row.Backend) &&
		(f.Dir == "" || f.Dir == v.Dir)
}

// Matching returns the delegations of the kept sessions that pass a filter, newest first.
func (h *History) Matching(ctx context.Context, f Filter) ([]Listed, error) {
	views, err := h.Views(ctx)
	if err != nil {
		return nil, err
	}
	if realDir, err := filepath.EvalSymlinks(f.Dir); err == nil && f.Dir != "" {
		f.Dir = realDir
	}
	var matching []Listed
	for _, v := range views {
		for _, row := range v.Rows {
			if f.matches(v, row) {
				matching = append(matching, Listed{Row: row, View: v})
			}
		}
	}
	slices.SortFunc(matching, func(a, b Listed) int { return cmp.Compare(b.Row.ID, a.Row.ID) })
	return matching, nil
}
