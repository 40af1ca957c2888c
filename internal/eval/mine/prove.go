package mine

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/text"
)

// maxDetail bounds what is said of the end of an output.
const maxDetail = 200

// A Reason is why a candidate is dropped.
type Reason string

// The reasons.
const (
	ByABot       Reason = "a bot made it"
	Revert       Reason = "it is a revert"
	TooLarge     Reason = "it changes more than 100 files"
	NoImage      Reason = "no image could be made for its parent"
	Unusable     Reason = "it could not be checked out or applied"
	PassedBefore Reason = "its tests pass on the parent"
	StillFails   Reason = "its tests do not pass on the commit"
	Flaky        Reason = "its tests gave different results in two runs"
)

// lasts reports whether it is worth remembering. The others are quick to find again, or may be mended.
func (r Reason) lasts() bool { return r == PassedBefore || r == StillFails || r == Flaky }

// A rejection says why a candidate is dropped. The zero value keeps it.
type rejection struct {
	Reason Reason `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// prove runs the candidate as a task: twice with nothing done, which must fail, and twice with its own change.
// An error is none of the candidate's.
func (m *Miner) prove(ctx context.Context, c *candidate) (rejected rejection, _ error) {
	t, err := m.repository.Task(c.entry())
	if err != nil {
		return rejection{Reason: Unusable, Detail: err.Error()}, nil
	}
	defer func() {
		if rejected.Reason != "" {
			m.setup.Host.LogCleanUp("remove a candidate's checkout", t.Discard())
		}
	}()
	err = t.Prepare(ctx)
	if err == nil {
		rejected, err = m.runTwice(ctx, t)
	}
	if err == nil && rejected.Reason == "" {
		rejected, err = m.runAlone(ctx, c, t)
	}
	if err == nil {
		return rejected, nil
	}
	// If git no longer runs either, the engine is at fault.
	if _, errGit := m.repository.Commit(ctx, c.id); errGit != nil {
		return rejection{}, errGit
	}
	if errors.As(err, new(repotask.ImageError)) {
		return rejection{Reason: NoImage, Detail: text.Tail(err.Error(), maxDetail)}, nil
	}
	return rejection{Reason: Unusable, Detail: err.Error()}, nil
}

func (m *Miner) runTwice(ctx context.Context, t *repotask.Task) (rejection, error) {
	for _, first := range []bool{true, false} {
		var before, after task.Findings
		if err := t.Try(ctx, task.Nop, &before); err != nil {
			return rejection{}, err
		}
		if before.Passed() {
			return rejection{Reason: flakyUnless(first, PassedBefore)}, nil
		}
		if err := t.Try(ctx, task.Oracle(func(string) {}), &after); err != nil {
			return rejection{}, err
		}
		if !after.Passed() {
			detail := cmp.Or(after.Failure, text.Tail(after.Output, maxDetail))
			return rejection{Reason: flakyUnless(first, StillFails), Detail: detail}, nil
		}
	}
	return rejection{}, nil
}

func flakyUnless(first bool, reason Reason) Reason {
	if first {
		return reason
	}
	return Flaky
}

// runAlone runs the new tests on the parent without the old ones, which may be all that failed there.
func (m *Miner) runAlone(ctx context.Context, c *candidate, t *repotask.Task) (rejection, error) {
	files, err := m.repository.Files(ctx, c.parents[0])
	if err != nil {
		return rejection{}, err
	}
	others := slices.DeleteFunc(files, func(file string) bool {
		name := path.Base(file)
		isTestItself := protect.IsTest(name) && text.IsSource(name) && !protect.IsTestSetup(name)
		return !isTestItself || slices.Contains(c.tests, file) || strings.Contains(m.repository.Verify, name)
	})
	if len(others) == 0 {
		return rejection{}, nil
	}
	var alone task.Findings
	err = t.TryWithout(ctx, others, task.Nop, &alone)
	if alone.Passed() {
		return rejection{Reason: PassedBefore, Detail: "only older tests fail there"}, err
	}
	return rejection{}, err
}
