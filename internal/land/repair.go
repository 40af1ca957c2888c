package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// BeginRepair moves a refused session's changes onto the tree as it is now, and returns what to tell its delegate.
// For a branch, that tree has the branch's commits. EndRepair must follow, whatever becomes of the delegate.
func (s Sessions) BeginRepair(ctx context.Context, refusal Refusal, branchName string) (prompt string, _ error) {
	q, err := s.enqueue(ctx, Request{Sessions: []Selection{{SessionID: refusal.SessionID}}})
	if err != nil {
		return "", err
	}
	defer q.close()
	m := q.members[0]
	if m.view.Mode != string(policy.Staged) {
		return "", errors.New("only a session in mode staged can be sent back")
	}
	described, err := s.describe(m.view.Session, m.view.Mode)
	if err != nil {
		return "", err
	}
	hides, err := mask.Hider(s.Host.Env, described.Dir, described.Policy)
	if err != nil {
		return "", err
	}
	var borrowed []changes.Offered
	if branchName != "" {
		borrowed, err = q.changesOn(branchName, described.Dir)
		if err != nil {
			return "", err
		}
	}
	marked, err := m.Layer.BeginRepair(borrowed, hides)
	return repairPrompt(refusal, marked), err
}

// changesOn returns what Paddock's commits on a branch have changed in a directory, with paths from there.
func (q *queue) changesOn(name, dir string) (all []changes.Offered, _ error) {
	b, err := q.openBranch(q.home, name)
	if err != nil {
		return nil, err
	}
	start, err := b.repository.Snapshot(b.made.Start)
	if err != nil {
		return nil, err
	}
	names, err := b.base.ChangedSince(start)
	for _, name := range names {
		before, errBefore := fileIn(start, name)
		after, errAfter := fileIn(b.base, name)
		err = cmp.Or(err, errBefore, errAfter)
		full := filepath.Join(b.repository.Root, name)
		base, isInside := from(dir, full, b.toWorkTree(full, before))
		ours, _ := from(dir, full, b.toWorkTree(full, after))
		if isInside {
			all = append(all, changes.Offered{Base: base, Ours: ours})
		}
	}
	return all, err
}

func repairPrompt(refusal Refusal, marked []wire.Path) string {
	prompt := "Other changes have been made to the project since you began, and yours no longer fit. " +
		"Your files now have both. Make yours work with the others, and keep what both are for. " +
		"Do not take the others back, and do not delete, skip or weaken a test.\n"
	if len(marked) > 0 {
		var names []string
		for _, file := range marked {
			names = append(names, patch.Quote(string(file)))
		}
		prompt += fmt.Sprintf("\nThese files have conflicts: %s\nEach conflict has your lines after `%s`, "+
			"and the project's before `%s`. An empty side has deleted them. Resolve every one, and remove the markers.\n",
			text.Clip(strings.Join(names, ", "), 2000), patch.OursMarker, patch.TheirsMarker)
	}
	if len(refusal.Broken) > 0 {
		prompt += "\nThese now fail: " + strings.Join(refusal.Broken, ", ") + "\n" + refusal.failure
	}
	return prompt
}

// EndRepair returns the revision of a session's own changes after a repair. It is an error if a conflict is left.
func (s Sessions) EndRepair(ctx context.Context, id string) (revision string, _ error) {
	layers, err := s.layers(ctx, id)
	if err != nil {
		return "", err
	}
	release, err := layers.Claim()
	if err != nil {
		return "", err
	}
	defer release()
	unresolved, err := s.endRepair(ctx, layers)
	if unresolved != "" {
		return "", fmt.Errorf("the delegate left the conflict in %s, so its changes are as they were before",
			patch.Quote(string(unresolved)))
	}
	kept, errKept := layers.Kept()
	if err := cmp.Or(err, errKept); err != nil {
		return "", err
	}
	err = kept.View(func(state *changes.State) error {
		revision = state.Revision
		return nil
	})
	return revision, err
}

// endRepair ends it in each try that it has made, and returns the path of a conflict that the kept one has left.
func (s Sessions) endRepair(ctx context.Context, layers changes.Layers) (unresolved wire.Path, _ error) {
	kept, _ := layers.Kept() // with a damaged pointer, another try can still be named
	for _, layer := range layers.All() {
		if !layer.InRepair() {
			continue
		}
		if err := s.settle(ctx, layer); err != nil {
			return "", err
		}
		left, err := layer.EndRepair()
		if err != nil {
			return "", err
		}
		if layer.Dir == kept.Dir {
			unresolved = left
		}
	}
	return unresolved, nil
}
