// Package prune says what Paddock keeps on the user's disk and on the engine's, and removes what is not in use.
// All that it removes can be made again, except for old sessions that have no changes left to apply.
package prune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
)

// ErrNoEngine is matched if the engine could not be asked. The sessions have then been pruned all the same.
var ErrNoEngine = errors.New("mirrors, caches and images were left")

// Options says how far to go.
type Options struct {
	// DryRun removes nothing.
	DryRun bool
	// SessionAge is how long ago a session must have ended.
	SessionAge time.Duration
	// Foreign includes the mirrors and caches of other state directories, such as other users'.
	Foreign bool
	// Notify is told where the files went of which a removed session had the only copy.
	Notify func(notice string)
}

// An Item is something that takes room.
type Item struct {
	// Kind is mirror, cache, image, checkouts, sessions or saved.
	Kind, Name string
	Bytes      int64
	// Stays says why it is not removed, or is "".
	Stays string
}

// A pruning is one call of Run.
type pruning struct {
	Options
	host    *host.Host
	manager *session.Manager
	items   []Item
	// running is set if a delegation is under way, in any process.
	running  bool
	failures error
}

// Run returns all items. Those that have no reason to stay are gone, unless it is a dry run.
func Run(ctx context.Context, manager *session.Manager, o Options) ([]Item, error) {
	p := &pruning{Options: o, host: manager.Host(), manager: manager}
	// Without the sessions it is not known what is running.
	if err := p.sessions(ctx); err != nil {
		return nil, err
	}
	p.fail(p.saved())
	eng, err := p.host.Docker(ctx)
	if err != nil {
		return p.items, errors.Join(p.failures, fmt.Errorf("%w: %w", ErrNoEngine, err))
	}
	p.fail(p.volumes(ctx, eng))
	p.fail(p.images(ctx, eng))
	return p.items, p.failures
}

func (p *pruning) fail(err error) { p.failures = errors.Join(p.failures, err) }

// offer lists an item, and removes it if nothing speaks against that. Remove may still find a reason to keep it.
func (p *pruning) offer(item Item, remove func() (stays string, _ error)) {
	if item.Stays == "" && !p.DryRun {
		var err error
		item.Stays, err = remove()
		if err != nil {
			item.Stays = "it could not be removed"
			p.fail(err)
		}
	}
	p.items = append(p.items, item)
}
