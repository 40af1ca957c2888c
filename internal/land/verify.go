package land

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/policy"
)

// Verified is what a check of some sessions' changes came to.
type Verified struct {
	Verify store.Verification `json:"verify"`
	// Clashes says which of them an apply would leave out, and why.
	Clashes []Refusal `json:"clashes,omitempty"`
}

// Verify gives a verdict on the changes of some sessions together, on the project as it is now.
// That of a single session takes the place of its own.
func (s Sessions) Verify(ctx context.Context, request Request) (Verified, error) {
	q, err := s.enqueue(ctx, request)
	if err != nil {
		return Verified{}, err
	}
	defer q.close()
	if _, err := q.read(false); err != nil {
		return Verified{}, err
	}
	suites, err := q.suitesToVerify()
	if err != nil {
		return Verified{}, err
	}
	// The tree is described before the changes are merged with it, so that an edit in between makes the verdict stale.
	first := q.members[0]
	subject, errSubject := first.Layer.Subject(suites[0].config.Dir)
	if _, err := q.read(false); err != nil {
		return Verified{}, err
	}
	all := mergeAll(q.waiting())
	if len(all.refusals) > 0 {
		reason := "session " + history.ShortID(all.refusals[0].SessionID) + " cannot be merged"
		return Verified{Verify: verdict.NotRun(suites[0].command, reason).Verification, Clashes: all.refusals}, nil
	}
	result, err := q.worstVerdict(ctx, suites, all)
	if err != nil {
		return Verified{}, err
	}
	verified := Verified{Verify: result.Verification}
	if len(q.members) > 1 && result.Tests.Broken.Count > 0 {
		all, _, err = q.sortOut(ctx)
		verified.Clashes = all.refusals
	}
	if len(q.members) == 1 && result.Verdict != store.NotRun && errSubject == nil {
		checked := result.Checked(suites[0].command, first.offer.Edited)
		checked.Subject = subject
		checked.Later = jsonx.Raw(result.Verification)
		err = first.Layer.RecordCheck(checked, first.offer.Generated)
	}
	return verified, err
}

// suitesToVerify returns at least one, or says why there is none.
func (q *queue) suitesToVerify() ([]suite, error) {
	if len(q.waiting()) == 0 {
		return nil, errors.New("there are no staged changes to check; `paddock verify` without an id checks the project")
	}
	suites, err := q.suites()
	if err != nil || len(suites) > 0 {
		return suites, err
	}
	if _, err := q.suiteOf(q.waiting()[0]); err != nil {
		return nil, err
	}
	return nil, errors.New("neither the session nor the policy has a verify command; run `paddock init`, " +
		`or add a line such as verify = "make test" at the top of ` + policy.FileName)
}

// worstVerdict judges a merge by each suite. The tests cannot know what is left to do of work that was stopped.
func (q *queue) worstVerdict(ctx context.Context, suites []suite, all *merge) (worst verdict.Result, _ error) {
	rank := func(r verdict.Result) int { return slices.Index(store.Verdicts(), r.Verdict) }
	for _, s := range suites {
		result, err := q.judge(ctx, s, all)
		if err != nil {
			return result, err
		}
		if rank(result) > rank(worst) {
			worst = result
		}
	}
	for _, m := range all.members {
		if len(m.view.Rows) > 0 && m.view.Last().Status != store.Completed {
			worst = worst.Unfinished(q.about(m.id, errors.New(m.view.Last().Error)).Error())
		}
	}
	return worst, nil
}
