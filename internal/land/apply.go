package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/verdict"
)

// A Landing is what an apply came to.
type Landing struct {
	Landed  []Landed
	Refused []Refusal
	// Checked says what the tests made of all that has landed. It is "" if they did not need to run.
	Checked string
	Notices []string
}

// Landed is what was done with one session's changes.
type Landed struct {
	SessionID string
	changes.Result
	// Commit is the id of its commit, if it went to a branch and made a difference there.
	Commit string
	// Repaired is set if its delegate has changed it first, to fit the others.
	Repaired bool
}

// Err returns an error that gives the refusals, or nil if there are none.
func (l Landing) Err() error {
	if len(l.Refused) == 0 {
		return nil
	}
	var lines []string
	for _, r := range l.Refused {
		lines = append(lines, "session "+history.ShortID(r.SessionID)+" was not applied, since "+r.Reason)
	}
	if len(l.Landed) == 0 && len(l.Refused) == 1 {
		lines = []string{"nothing was applied, since " + l.Refused[0].Reason}
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Remedy says what can be done about the refusals, or returns "". Repair and noVerify are the caller's words for those.
func (l Landing) Remedy(wasRepaired bool, repair, noVerify string) string {
	var remedies []string
	if !wasRepaired && slices.ContainsFunc(l.Refused, func(r Refusal) bool { return r.CanBeRepaired }) {
		remedies = append(remedies, "With "+repair+", the delegate gets the project as it is now, and makes its change fit.")
	}
	if slices.ContainsFunc(l.Refused, func(r Refusal) bool { return len(r.Broken) > 0 }) {
		remedies = append(remedies, "With "+noVerify+", it is applied although it breaks a test.")
	}
	if slices.ContainsFunc(l.Refused, func(r Refusal) bool { return len(r.Conflicts) > 0 }) {
		remedies = append(remedies, "You can apply the other paths by name.")
	}
	return strings.Join(remedies, " ")
}

// maxRounds is how often the tests are run on a project that moves while they do.
const maxRounds = 3

// Apply writes as many of the sessions' changes as fit together and break no test. It writes all of those, or none.
func (s Sessions) Apply(ctx context.Context, request Request) (Landing, error) {
	q, err := s.enqueue(ctx, request)
	if err != nil {
		return Landing{}, err
	}
	defer q.close()
	for i, m := range q.members {
		if request.Sessions[i].Try.Number == 0 && m.Choice.Revision == "" && m.layers.ReviewedElsewhere(m.Layer) {
			return Landing{}, q.about(m.id, errors.New("nothing was applied: the changes that were reviewed are not those "+
				"of the try that the session keeps; review it too, or name the try to apply"))
		}
	}
	seen, err := q.read(true)
	for range maxRounds {
		if err != nil {
			return Landing{}, err
		}
		var all *merge
		var landing Landing
		all, landing, err = q.decide(ctx)
		for i, refusal := range landing.Refused {
			landing.Refused[i].CanBeRepaired = refusal.CanBeRepaired && !request.TakesPart()
		}
		if err != nil || len(all.members) == 0 && len(all.refusals) > 0 {
			return landing, err
		}
		if landing.Checked == "" {
			return q.write(ctx, all, landing)
		}
		checkedOn := seen
		seen, err = q.read(true)
		if err == nil && seen == checkedOn {
			return q.write(ctx, all, landing)
		}
		q.request.Progress("The project has changed during the check")
	}
	return Landing{}, cmp.Or(err, errors.New("nothing was applied: the project has changed during each of three checks; "+
		"try again once nothing else writes to it"))
}

// decide merges the sessions, and checks them if that is needed.
func (q *queue) decide(ctx context.Context) (all *merge, landing Landing, _ error) {
	reason, notice, err := q.whyCheck()
	if err != nil {
		return nil, landing, err
	}
	if notice != "" {
		landing.Notices = []string{notice}
	}
	all = mergeAll(q.waiting())
	if reason == "" || len(all.members) == 0 {
		landing.Refused = all.refusals
		return all, landing, nil
	}
	suites, err := q.suites()
	var found verdict.Recheck
	if len(suites) > 0 {
		q.request.Progress("Running the tests first, since " + reason)
		all, found, err = q.sortOut(ctx)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errSuspect) {
		err = &UncheckedError{Reason: reason, Err: err}
	}
	landing.Refused = all.refusals
	landing.Checked = found.Summary
	return all, landing, err
}

// An UncheckedError says that changes did not land because the tests could not be run on them.
type UncheckedError struct {
	// Reason is why they had to be.
	Reason string
	Err    error
}

func (e *UncheckedError) Error() string {
	return fmt.Sprintf("nothing was applied: %s, and the tests could not be run: %v", e.Reason, e.Err)
}

func (e *UncheckedError) Unwrap() error { return e.Err }

// write lands the merged sessions. Those that have no changes are listed too, with what is withheld of them.
func (q *queue) write(ctx context.Context, all *merge, landing Landing) (_ Landing, err error) {
	if ctx.Err() != nil {
		return Landing{}, context.Cause(ctx)
	}
	members := slices.DeleteFunc(slices.Clone(q.members), func(m *member) bool {
		return len(m.files) > 0 && !slices.Contains(all.members, m)
	})
	if q.branch != nil {
		err = q.commit(ctx, all, members, &landing)
	} else {
		landing.Landed, err = writeFiles(members)
	}
	if err != nil {
		return Landing{}, err
	}
	for i, m := range members {
		if len(landing.Landed[i].Applied) > 0 {
			q.tellLog(context.WithoutCancel(ctx), m.id, m.layers, (*store.Store).MarkApplied)
		}
		if q.branch == nil {
			landing.Notices = append(landing.Notices, q.secretNotices(m)...)
		}
		if _, commit := m.layers.LastApply(); commit != nil && len(m.files) == 0 {
			landing.Notices = append(landing.Notices, fmt.Sprintf("The changes of session %s have gone to the branch %s. "+
				"An undo stages them again, even if that has been deleted.", m.name(), commit.Branch))
		}
		if kept, _ := m.layers.Kept(); kept.Dir != m.Layer.Dir && m.layers.Unapplied() {
			landing.Notices = append(landing.Notices, "The session still keeps another try, which a follow-up would continue. "+
				"To go on from this one, start a new session.")
		}
	}
	return landing, nil
}

func writeFiles(members []*member) (landed []Landed, _ error) {
	var set []changes.Chosen
	for _, m := range members {
		set = append(set, m.Chosen)
	}
	results, err := changes.ApplyAll(set...)
	for i, m := range members {
		landed = append(landed, Landed{SessionID: m.id, Result: results[i]})
	}
	return landed, err
}
