package land

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/wire"
)

// Undone is what an undo did for one session.
type Undone struct {
	SessionID string
	// Paths lists the changes that are staged again.
	Paths []wire.Path
	// Branch is the one that has lost its commit, if the apply went there.
	Branch string
}

// Undo takes the last apply of each session back, the latest first. After an error it returns those that were done.
func (s Sessions) Undo(ctx context.Context, ids ...string) (all []Undone, _ error) {
	appliedAt := map[string]time.Time{}
	for _, id := range ids {
		layers, err := s.layers(ctx, id)
		if err != nil {
			return nil, err
		}
		appliedAt[id], _ = layers.LastApply()
	}
	latestFirst := func(a, b string) int { return appliedAt[b].Compare(appliedAt[a]) }
	for _, id := range slices.SortedFunc(maps.Keys(appliedAt), latestFirst) {
		undone, err := s.undo(ctx, id)
		if len(undone.Paths) > 0 {
			all = append(all, undone)
		}
		if err != nil && len(ids) > 1 {
			err = fmt.Errorf("session %s: %w", history.ShortID(id), err)
		}
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (s Sessions) undo(ctx context.Context, id string) (Undone, error) {
	undone := Undone{SessionID: id}
	q, err := s.enqueue(ctx, Request{Sessions: []Selection{{SessionID: id}}})
	if err != nil {
		return undone, err
	}
	defer q.close()
	layers := q.members[0].layers
	if _, commit := layers.LastApply(); commit != nil {
		undone.Branch = commit.Branch
		if err := s.takeOff(*commit); err != nil {
			return undone, fmt.Errorf("nothing was undone: %w", err)
		}
	}
	undone.Paths, err = layers.Undo()
	if len(undone.Paths) > 0 {
		s.tellLog(ctx, id, layers, (*store.Store).MarkUndone)
	}
	return undone, err
}

// takeOff removes a commit from its branch, and makes Paddock's later ones anew without it.
// It does nothing if the branch has gone, or has lost the commit already.
func (s Sessions) takeOff(commit changes.Commit) error {
	b, err := s.findBranch(string(commit.Repository), commit.Branch)
	if err != nil {
		return err
	}
	if merged := b.mergedCommit(commit.Key); merged != "" {
		return fmt.Errorf("its commit is part of what you have checked out; use `git revert %.12s`", merged)
	}
	if b.tip == "" || b.tip == b.made.Start {
		return nil
	}
	if b.made.Keys[b.tip] == "" {
		return fmt.Errorf("the branch %s has a commit that Paddock did not make; use `git revert`, "+
			"or delete the branch and undo again", b.name)
	}
	own, err := b.ownCommits()
	at := slices.IndexFunc(own, func(c *repo.Snapshot) bool { return b.made.Keys[c.ID] == commit.Key })
	if err != nil || at < 0 {
		return err
	}
	last, err := own[at].Parent()
	for i := at - 1; i >= 0 && err == nil; i-- {
		last, err = b.replay(own[i], own[i+1], last)
	}
	if err != nil {
		return err
	}
	who, err := b.repository.Identity(b.env, time.Now())
	if err != nil {
		return err
	}
	return b.moveTo(last.ID, who)
}

// mergedCommit returns the id of the commit with a key, if the checked-out commit comes from it, or else "".
func (b *branch) mergedCommit(key string) string {
	const maxSearched = 1000
	head, err := b.repository.Snapshot(b.repository.Head())
	if err != nil {
		return ""
	}
	for _, id := range head.Ancestry(maxSearched) {
		if b.made.Keys[id] == key {
			return id
		}
	}
	return ""
}

// ownCommits returns the commits at the end of the branch that Paddock has made, the last first.
func (b *branch) ownCommits() (own []*repo.Snapshot, _ error) {
	commit, err := b.repository.Snapshot(b.tip)
	for err == nil && b.made.Keys[commit.ID] != "" {
		own = append(own, commit)
		commit, err = commit.Parent()
	}
	return own, err
}

// replay makes on another parent the changes that a commit has made on its own.
func (b *branch) replay(commit, parent, onto *repo.Snapshot) (*repo.Snapshot, error) {
	if slices.Contains(b.made.Repaired, b.made.Keys[commit.ID]) {
		return nil, fmt.Errorf("the later commit %.12s was repaired on top of it, and may need it; undo that first", commit.ID)
	}
	names, err := commit.ChangedSince(parent)
	if err != nil {
		return nil, err
	}
	var files []repo.File
	for _, name := range names {
		base, errBase := fileIn(parent, name)
		ours, errOurs := fileIn(commit, name)
		theirs, errTheirs := fileIn(onto, name)
		if err := cmp.Or(errBase, errOurs, errTheirs); err != nil {
			return nil, err
		}
		joined, conflict := patch.Join(base, ours, theirs)
		if conflict != "" {
			return nil, fmt.Errorf("the later commit %.12s builds on it in %s; undo that first", commit.ID, patch.Quote(name))
		}
		files = append(files, forGit(name, joined))
	}
	made, err := onto.CommitLike(commit, files, checkedLabel)
	if err == nil {
		b.made.Keys[made.ID] = b.made.Keys[commit.ID]
	}
	return made, err
}
