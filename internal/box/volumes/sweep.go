package volumes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/engine"
)

// Life is how long a volume stays after its last use.
const Life = 30 * 24 * time.Hour

// An Item is a volume that Paddock keeps on the engine.
type Item struct {
	Name    string
	Kind    Kind
	Project string
	// Foreign is set if it belongs to another state directory, such as another user's.
	Foreign bool
	// LastUsed is zero if that is not known.
	LastUsed time.Time
	// Stale says why it is of no more use, or is "".
	Stale string

	key string
}

// List returns the kept volumes of the engine, by project.
func (s *Store) List(ctx context.Context) (items []Item, _ error) {
	volumes, err := s.volumes.ListVolumes(ctx, kindLabel)
	for _, volume := range volumes {
		items = append(items, s.describe(volume))
	}
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name))
	})
	return items, err
}

func (s *Store) describe(volume engine.KeptVolume) Item {
	item := Item{
		Name:    volume.Name,
		Kind:    Kind(volume.Labels[kindLabel]),
		Project: volume.Labels[projectLabel],
		Foreign: volume.Labels[storeLabel] != s.id,
		key:     filepath.Base(volume.Labels[slotLabel]),
	}
	// Only this machine can tell whether a project is still there.
	if _, err := os.Stat(item.Project); errors.Is(err, fs.ErrNotExist) && volume.Labels[machineLabel] == s.machine {
		item.Stale = "the project is gone"
	}
	if item.Foreign {
		return item
	}
	slot := s.slotAt(item.key)
	named, err := os.Stat(slot.File(nameFile))
	if err != nil || slot.name() != item.Name {
		item.Stale = "it was replaced"
		return item
	}
	item.LastUsed = named.ModTime()
	if time.Since(item.LastUsed) > Life {
		item.Stale = "it has not been used for 30 days"
	}
	return item
}

// InUse reports whether a sandbox of this state directory has the item, or is about to.
func (s *Store) InUse(item Item) bool {
	if item.Foreign {
		return false
	}
	slot := s.slotAt(item.key)
	defer slot.Leave()
	return !slot.takeIfIdle()
}

// takeIfIdle takes both locks, if no sandbox has either.
func (s *Slot) takeIfIdle() bool {
	if locked, _ := s.change.TryLock(); !locked {
		return false
	}
	locked, _ := s.use.TryLock()
	return locked
}

// Remove returns engine.ErrInUse if a sandbox has the item, or is about to.
func (s *Store) Remove(ctx context.Context, item Item) error {
	if item.Foreign {
		return s.volumes.RemoveVolume(ctx, item.Name)
	}
	slot := s.slotAt(item.key)
	defer slot.Leave()
	if !slot.takeIfIdle() {
		return engine.ErrInUse
	}
	if err := s.volumes.RemoveVolume(ctx, item.Name); err != nil || slot.name() != item.Name {
		return err
	}
	return os.RemoveAll(slot.File(""))
}

// Sweep removes the items that are stale, and not in use.
func (s *Store) Sweep(ctx context.Context) error {
	return errors.Join(s.RemoveIdle(ctx, func(item Item) bool { return item.Stale != "" }), s.sweepSlots())
}

// RemoveIdle removes the items that are chosen, and not in use.
func (s *Store) RemoveIdle(ctx context.Context, chosen func(Item) bool) error {
	items, err := s.List(ctx)
	for _, item := range items {
		if !chosen(item) {
			continue
		}
		if failure := s.Remove(ctx, item); !errors.Is(failure, engine.ErrInUse) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// sweepSlots removes the old slots whose volumes somebody else has removed, or are on an engine that is no longer used.
func (s *Store) sweepSlots() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		slot := s.slotAt(entry.Name())
		named, errName := os.Stat(slot.File(nameFile))
		if errName == nil && time.Since(named.ModTime()) > Life && slot.takeIfIdle() {
			err = errors.Join(err, os.RemoveAll(slot.File("")))
		}
		slot.Leave()
	}
	return err
}
