// Package volumes keeps the volumes that outlast a sandbox: mirrors and warm caches. Each has a slot in the state
// directory, with its name and its locks, so that all of the user's Paddock processes share it.
//
// All that is in the store can be made again. Losing a volume or a slot costs only time.
package volumes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
)

// Kind says what a volume holds.
type Kind string

// The kinds.
const (
	Mirror Kind = "mirror"
	Cache  Kind = "cache"
)

// The labels of a volume. It has no engine.ScopeLabel, which marks what goes with its process.
const (
	kindLabel    = "paddock.kept"
	projectLabel = "paddock.project"
	machineLabel = "paddock.machine"
	storeLabel   = "paddock.shelf"
	slotLabel    = "paddock.slot"
)

// The files of a slot. The time of nameFile is that of the last use.
const (
	nameFile   = "volume"
	changeLock = "change.lock"
	useLock    = "use.lock"
)

const lockPoll = 5 * time.Millisecond

// A Store is the kept volumes of one state directory on one engine.
type Store struct {
	volumes engine.Volumes
	dir     string
	// address tells this engine's slots from those of others, and id this state directory's volumes.
	address, id string
	machine     string
}

// Open returns the store on an engine, or nil if that keeps no volumes.
func Open(e env.Env, eng engine.Engine) (*Store, error) {
	if eng.Volumes() == nil {
		return nil, nil
	}
	dir, err := e.StateDir("volumes")
	if err != nil {
		return nil, err
	}
	machine, _ := os.Hostname() // without it, the path alone tells
	return &Store{volumes: eng.Volumes(), dir: dir, address: eng.Info().Address, id: hash(machine, dir), machine: machine}, nil
}

func hash(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// A Slot is the place of one volume. It is not safe for concurrent use. The caller must call Leave.
type Slot struct {
	store   *Store
	kind    Kind
	project string
	key     string
	// change is held by whoever looks at the volume's state or changes it, and use is shared by all who have it mounted.
	change, use *flock.Flock
	// leftBehind names a volume that Empty could not remove.
	leftBehind string
}

// Slot returns the slot for a project. Variant holds all else that the volume's content depends on.
func (s *Store) Slot(kind Kind, project string, variant ...string) *Slot {
	slot := s.slotAt(hash(append([]string{s.address, string(kind), project}, variant...)...))
	slot.kind = kind
	slot.project = project
	return slot
}

func (s *Store) slotAt(key string) *Slot {
	slot := &Slot{store: s, key: key}
	// The locks lie beside the slot's directory, which can then be removed under them.
	slot.change = flock.New(filepath.Join(s.dir, key+"."+changeLock))
	slot.use = flock.New(filepath.Join(s.dir, key+"."+useLock))
	return slot
}

// File returns the path of a file that goes with the volume.
func (s *Slot) File(name string) string { return filepath.Join(s.store.dir, s.key, name) }

// Lock waits until no other sandbox is changing the volume. If there is a wait to speak of, it calls waiting once.
func (s *Slot) Lock(ctx context.Context, waiting func()) error {
	for began := time.Now(); ; {
		if locked, err := s.change.TryLock(); locked || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lockPoll):
		}
		if waiting != nil && time.Since(began) > time.Second {
			waiting()
			waiting = nil
		}
	}
}

// Unlock ends what Lock began, if anything.
func (s *Slot) Unlock() { _ = s.change.Unlock() } // closing its file releases it in any case

// Use marks the volume as in use until Leave, and reports whether no other sandbox has it. It needs the lock.
func (s *Slot) Use() (alone bool, err error) {
	alone, err = s.use.TryLock()
	if err := errors.Join(err, s.use.Unlock()); err != nil {
		return false, err
	}
	_ = os.Chtimes(s.File(nameFile), time.Now(), time.Now()) // a new slot has no such file yet
	return alone, s.use.RLock()
}

// Leave gives up both locks.
func (s *Slot) Leave() {
	_ = s.use.Unlock() // as in Unlock
	s.Unlock()
}

func (s *Slot) name() string {
	name, _ := os.ReadFile(s.File(nameFile)) // a slot without it is empty
	return string(name)
}

// Volume returns engine.ErrNoVolume if the slot is empty, or the engine has lost its volume.
func (s *Slot) Volume(ctx context.Context) (engine.KeptVolume, error) {
	name := s.name()
	if name == "" {
		return engine.KeptVolume{}, engine.ErrNoVolume
	}
	volume, err := s.store.volumes.Volume(ctx, name)
	// An engine that is asked to mount a volume which it has lost makes an empty one, without labels.
	if err == nil && volume.Labels[slotLabel] != s.key {
		return volume, engine.ErrNoVolume
	}
	return volume, err
}

// Renew empties the slot, and gives it a new, empty volume. It needs the lock.
func (s *Slot) Renew(ctx context.Context) (engine.KeptVolume, error) {
	if err := s.Empty(ctx); err != nil {
		return engine.KeptVolume{}, err
	}
	name := fmt.Sprintf("paddock-%s-%s", s.kind, strings.ToLower(rand.Text()))
	if err := os.MkdirAll(s.File(""), 0o700); err != nil {
		return engine.KeptVolume{}, err
	}
	if err := atomicwriter.WriteFile(s.File(nameFile), []byte(name), 0o600); err != nil {
		return engine.KeptVolume{}, err
	}
	return s.store.volumes.CreateVolume(ctx, name, map[string]string{
		kindLabel:    string(s.kind),
		projectLabel: s.project,
		machineLabel: s.store.machine,
		storeLabel:   s.store.id,
		slotLabel:    s.key,
	})
}

// Empty forgets the volume with its files, and removes it. It needs the lock.
func (s *Slot) Empty(ctx context.Context) error {
	name := s.name()
	if err := os.RemoveAll(s.File("")); err != nil || name == "" {
		return err
	}
	s.leftBehind = name
	return s.RemoveLeftBehind(ctx)
}

// RemoveLeftBehind tries again to remove a volume that a container still had. Failing that, a later sweep does it.
func (s *Slot) RemoveLeftBehind(ctx context.Context) error {
	if s.leftBehind == "" {
		return nil
	}
	err := s.store.volumes.RemoveVolume(ctx, s.leftBehind)
	if errors.Is(err, engine.ErrInUse) {
		return nil
	}
	s.leftBehind = ""
	return err
}
