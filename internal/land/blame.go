package land

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/wire"
)

// A Refusal says why a session's changes did not land.
type Refusal struct {
	SessionID string `json:"sessionId"`
	// With is the session of the same set that it clashes with, if there is one.
	With   string `json:"clashesWith,omitempty"`
	Reason string `json:"reason"`
	// Conflicts names the first files that cannot be merged, and Broken the first tests that fail.
	Conflicts []wire.Path `json:"conflicts,omitempty"`
	Broken    []string    `json:"broken,omitempty"`
	// Output is the start and the end of what those printed.
	Output string `json:"output,omitempty"`
	// CanBeRepaired is false if there is nothing that its delegate could do.
	CanBeRepaired bool `json:"-"`

	// failure is all of that output that its delegate may see.
	failure string
}

const (
	maxNamedConflicts = 10
	maxOutput         = 1000
)

func refusedForConflicts(m, other *member, conflicts map[wire.Path]string) Refusal {
	r := Refusal{SessionID: m.id, Reason: "it has a conflict:", CanBeRepaired: !m.isBeyondRepair}
	if other != nil {
		r.With = other.id
		r.Reason = "it has a conflict with " + other.name() + ":"
	}
	r.Reason += changes.ListConflicts(conflicts)
	r.Conflicts = slices.Sorted(maps.Keys(conflicts))[:min(len(conflicts), maxNamedConflicts)]
	return r
}

func refusedForTests(m, other *member, found verdict.Recheck) Refusal {
	r := Refusal{SessionID: m.id, Broken: found.Broken.Names, CanBeRepaired: true, Output: text.Ends(found.Failure, maxOutput)}
	if !m.mayNotSeeOutput {
		r.failure = found.Failure
	}
	tests := strings.Join(found.Broken.Names, ", ")
	if more := found.Broken.Count - len(found.Broken.Names); more > 0 {
		tests += fmt.Sprintf(" and %d more", more)
	}
	r.Reason = "as the project is now, it breaks " + tests
	if other != nil {
		r.With = other.id
		r.Reason = "it clashes with " + other.name() + ": together they break " + tests
	}
	return r
}

// sortOut returns the merge of as many sessions as can land together, and the check of just that.
// Of two that clash, the one that was named first stays.
func (q *queue) sortOut(ctx context.Context) (*merge, verdict.Recheck, error) {
	q.checked = map[string]verdict.Recheck{}
	q.firstBroken = map[string]verdict.Recheck{}
	candidates := q.waiting()
	var blamed []Refusal
	for {
		// One that had a conflict with a session which has been blamed since may fit now.
		all := mergeAll(candidates)
		all.refusals = append(all.refusals, blamed...)
		if len(all.members) == 0 {
			return all, verdict.Recheck{}, nil
		}
		found, err := q.recheck(ctx, all.members)
		if err != nil || found.Broken.Count == 0 {
			return all, found, err
		}
		refusal, err := q.blame(ctx, all.members)
		if err != nil {
			return all, found, err
		}
		blamed = append(blamed, refusal)
		candidates = slices.DeleteFunc(candidates, func(m *member) bool { return m.id == refusal.SessionID })
	}
}

// blame finds, among sessions that break a test together, the first with which that begins, and the one that it clashes with.
func (q *queue) blame(ctx context.Context, members []*member) (Refusal, error) {
	count, err := q.fewestThatBreak(ctx, members, nil)
	if err != nil {
		return Refusal{}, err
	}
	culprit := members[count-1]
	earlier := members[:count-1]
	alone, err := q.recheck(ctx, []*member{culprit})
	if err != nil || alone.Broken.Count > 0 || len(earlier) == 0 {
		return refusedForTests(culprit, nil, alone), err
	}
	count, err = q.fewestThatBreak(ctx, earlier, []*member{culprit})
	if err != nil {
		return Refusal{}, err
	}
	together, err := q.recheck(ctx, slices.Concat(earlier[:count], []*member{culprit}))
	return refusedForTests(culprit, earlier[count-1], together), err
}

// fewestThatBreak returns how many of the first sessions, followed by some others, it takes to break a test. All of them do.
func (q *queue) fewestThatBreak(ctx context.Context, members, then []*member) (count int, err error) {
	last := sort.Search(len(members)-1, func(last int) bool {
		if err != nil {
			return true
		}
		var found verdict.Recheck
		found, err = q.recheck(ctx, slices.Concat(members[:last+1], then))
		return found.Broken.Count > 0
	})
	return last + 1, err
}
