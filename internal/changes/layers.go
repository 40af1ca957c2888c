package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// These are in a session's directory, and part of the stored format.
const (
	triesDir    = "tries"
	pointerFile = "kept"
	sessionLock = "session.lock"
)

// Layers is the directory that holds the changes of all of one session's tries.
//
// A session that only ever makes one try at a time has one layer, which is that directory itself.
// Otherwise each try has a layer of its own under "tries", and the file "kept" names the one that the session keeps.
// No work is ever copied from one try to another: keeping a try is one write of that file.
type Layers struct{ first Layer }

// LayersAt returns the layers in a directory. It need not exist.
func LayersAt(e env.Env, dir string) Layers { return Layers{first: At(e, dir)} }

// LayersNamed returns the layers of that name in the state directory. They need not exist.
func LayersNamed(e env.Env, name string) (Layers, error) {
	first, err := named(e, name)
	return Layers{first: first}, err
}

// A TryID names one try of one delegation.
type TryID struct {
	Delegation int64
	Number     int
}

func (id TryID) String() string { return fmt.Sprintf("%d-%d", id.Delegation, id.Number) }

func parseTryID(name string) (id TryID, _ error) {
	_, err := fmt.Sscanf(name, "%d-%d", &id.Delegation, &id.Number)
	return id, err
}

// Dir returns the session's directory.
func (s Layers) Dir() string { return s.first.Dir }

// Size returns the bytes that the files of all layers hold. Content that forks share counts for each.
func (s Layers) Size() int64 { return fsinfo.TreeSize(s.Dir()) }

// layer returns that of a try. The zero id is the session's directory itself.
func (s Layers) layer(id TryID) Layer {
	if id == (TryID{}) {
		return s.first
	}
	return At(s.first.env, filepath.Join(s.Dir(), triesDir, id.String()))
}

// tries lists those that have a layer, the oldest first.
func (s Layers) tries() (ids []TryID) {
	entries, _ := os.ReadDir(s.first.path(triesDir)) // most sessions have none
	for _, entry := range entries {
		if id, err := parseTryID(entry.Name()); err == nil && s.layer(id).Exists() {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b TryID) int {
		return cmp.Or(cmp.Compare(a.Delegation, b.Delegation), cmp.Compare(a.Number, b.Number))
	})
	return ids
}

// All returns every layer that exists, the oldest first.
func (s Layers) All() (all []Layer) {
	if s.first.Exists() {
		all = append(all, s.first)
	}
	for _, id := range s.tries() {
		all = append(all, s.layer(id))
	}
	return all
}

func (s Layers) keptID() (TryID, error) {
	pointer := s.first.path(pointerFile)
	name, err := os.ReadFile(pointer)
	if errors.Is(err, fs.ErrNotExist) {
		return TryID{}, nil
	}
	if err != nil {
		return TryID{}, err
	}
	id, err := parseTryID(string(name))
	if err != nil || !s.layer(id).Exists() {
		return id, fmt.Errorf("%s is damaged; write into it the name of a directory in %s", pointer, s.first.path(triesDir))
	}
	return id, nil
}

// Kept returns the layer that the session keeps. It need not exist.
func (s Layers) Kept() (Layer, error) {
	id, err := s.keptID()
	return s.layer(id), err
}

// Keep makes a layer the one that the session keeps.
func (s Layers) Keep(layer Layer) error {
	if kept, err := s.Kept(); err == nil && kept.Dir == layer.Dir {
		return nil
	}
	return atomicwriter.WriteFile(s.first.path(pointerFile), []byte(filepath.Base(layer.Dir)), 0o600)
}

// Try returns the layer of a try. Without a delegation, the id means the latest one that made several tries.
// Without a number, it means the try that the session keeps.
func (s Layers) Try(id TryID) (Layer, error) {
	made := 0
	var latest int64
	for _, other := range s.tries() {
		if other.Number > 1 && (id.Delegation == 0 || id.Delegation == other.Delegation) {
			latest = other.Delegation
			made = other.Number
		}
	}
	switch {
	case id.Number == 0, id.Number == 1 && made == 0:
		return s.Kept()
	case id.Number < 0 || id.Number > made:
		return Layer{}, fmt.Errorf("there is no try %d, since %s made; leave the try out to get the one that was kept",
			id.Number, triesMade(max(made, 1)))
	}
	return s.layer(TryID{Delegation: latest, Number: id.Number}), nil
}

func triesMade(count int) string {
	if count == 1 {
		return "only one was"
	}
	return fmt.Sprintf("only %d were", count)
}

// Continue returns the layer for a delegation that can make only one try. That builds on the kept layer itself,
// unless the kept layer is one of several tries, which can all still be reviewed and so must stay as they are.
func (s Layers) Continue(project string, delegation int64) (Layer, error) {
	id, err := s.keptID()
	if err != nil {
		return Layer{}, err
	}
	kept := s.layer(id)
	if id.Delegation != 0 && s.layer(TryID{Delegation: id.Delegation, Number: 2}).Exists() {
		return s.Fork(project, kept, TryID{Delegation: delegation, Number: 1})
	}
	return kept, kept.Create(project)
}

// Fork makes the layer of a try, with the changes that another layer has. That need not exist.
func (s Layers) Fork(project string, from Layer, id TryID) (Layer, error) {
	fork := s.layer(id)
	if !from.Exists() {
		return fork, fork.Create(project)
	}
	return fork, from.forkTo(fork)
}

// Await gives the session to one delegation, for all of its tries and checks. Nothing can be applied meanwhile.
func (s Layers) Await(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return nil, err
	}
	return awaitLock(ctx, s.first.path(sessionLock))
}

// Claim keeps delegations out of a session that has a directory. It returns ErrInUse if one is at work.
func (s Layers) Claim() (release func(), err error) { return claim(s.first.path(sessionLock)) }

// InUse reports whether a delegation is at work.
func (s Layers) InUse() bool {
	release, err := s.Claim()
	if err == nil {
		release()
	}
	return errors.Is(err, ErrInUse)
}

// Unapplied reports whether the kept layer may have a change that could be applied.
func (s Layers) Unapplied() bool {
	kept, err := s.Kept()
	return err != nil || kept.Unapplied()
}
