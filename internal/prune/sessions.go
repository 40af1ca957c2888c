package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/attach"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
)

// The reasons for which a session stays.
const (
	running   = "running"
	unapplied = "has changes that were not applied"
	recent    = "recent"
)

// sessions lists them in one item for each fate, since there can be hundreds.
func (p *pruning) sessions(ctx context.Context) error {
	views, err := p.manager.History.Views(ctx)
	if err != nil {
		return err
	}
	for _, view := range views {
		item := Item{Bytes: p.sizeOf(view), Stays: p.reasonToKeep(view)}
		p.running = p.running || item.Stays == running
		p.offer(item, func() (string, error) { return p.forget(ctx, view) })
	}
	p.items = byFate(p.items)
	return nil
}

func (p *pruning) reasonToKeep(view history.View) string {
	last := view.Last()
	layer, _ := changes.LayersNamed(p.host.Env, view.Layer) // without a name it is not asked
	switch {
	case last.Owner != "":
		return running
	case view.Layer != "" && layer.Unapplied():
		return unapplied
	case *cmp.Or(last.EndedAt, &last.StartedAt) > store.Timestamp(time.Now().Add(-p.SessionAge)):
		return recent
	}
	return ""
}

// sizeOf counts a session's staged changes, its attachments, and what its agent has saved.
func (p *pruning) sizeOf(view history.View) (bytes int64) {
	if layer, err := changes.LayersNamed(p.host.Env, view.Layer); err == nil && view.Layer != "" {
		bytes = layer.Size()
	}
	if dir, err := attach.Dir(p.host.Env, view.Attachments); err == nil && view.Attachments != "" {
		bytes += fsinfo.TreeSize(dir)
	}
	if agents, err := p.host.Env.StateDir("agents"); err == nil && view.State != "" {
		saved, _ := filepath.Glob(filepath.Join(agents, filepath.Base(view.State)+".*"))
		for _, file := range saved {
			bytes += fsinfo.TreeSize(file)
		}
	}
	return bytes
}

func (p *pruning) forget(ctx context.Context, view history.View) (stays string, _ error) {
	kept, err := p.manager.Forget(ctx, view.ID, false)
	if kept != "" {
		p.Notify("Session " + view.ID + " replaced files that git does not have. " +
			"Those are now in " + kept + ", which is yours to delete.")
	}
	switch {
	case errors.Is(err, store.ErrRunning):
		return running, nil
	case errors.Is(err, session.ErrUnapplied):
		return unapplied, nil
	}
	return "", err
}

// byFate merges the sessions that go, and those that stay for the same reason.
func byFate(sessions []Item) (merged []Item) {
	counts := map[string]int{}
	for _, one := range sessions {
		at := slices.IndexFunc(merged, func(group Item) bool { return group.Stays == one.Stays })
		if at < 0 {
			at = len(merged)
			merged = append(merged, Item{Kind: "sessions", Stays: one.Stays})
		}
		counts[one.Stays]++
		merged[at].Bytes += one.Bytes
		merged[at].Name = fmt.Sprint(counts[one.Stays], " of ", len(sessions))
	}
	return merged
}

// saved lists the directories in which Paddock has put files that may have no other copy. It never removes them.
func (p *pruning) saved() error {
	state, err := p.host.Env.StateDir()
	if err != nil {
		return err
	}
	for _, name := range []string{"kept", "quarantine"} {
		dir := filepath.Join(state, name)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			p.items = append(p.items, Item{Kind: "saved", Name: dir, Bytes: fsinfo.TreeSize(dir), Stays: "yours to delete"})
		}
	}
	return nil
}
