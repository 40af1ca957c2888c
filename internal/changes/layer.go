// Package changes keeps a staged delegate's work on the host, shows it for review and applies it.
//
// For each changed path a layer holds the version that the delegate started from and the one that it
// made, as files named by their hash. Review and apply read only those, never what a delegate can write.
// That record is the truth: each container's view is made anew, from the project as it is then and the record.
//
// A session has a layer for each try, and points at the one that it keeps: see Layers.
package changes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// MaxFile bounds a file that can be reviewed and applied.
	MaxFile = 64 << 20
	// MaxFiles bounds the paths that one layer records.
	MaxFiles = 200_000
)

// ErrTooManyFiles refuses changes past MaxFiles.
var ErrTooManyFiles = fmt.Errorf("more than %d files changed; remove some, or keep them out with .gitignore", MaxFiles)

// Layer is the directory that holds the changes of one working copy. Any process may use it.
type Layer struct {
	Dir string
	// env has the state directory, in which applies take turns, and the user's git settings.
	env env.Env
}

// At returns the layer in a directory. It need not exist.
func At(e env.Env, dir string) Layer { return Layer{Dir: dir, env: e} }

// NewName returns a name for a layer.
func NewName() string { return strings.ToLower(rand.Text()) }

// named returns the layer of that name in the state directory. It need not exist.
func named(e env.Env, name string) (Layer, error) {
	dir, err := e.StateDir("layers")
	return At(e, filepath.Join(dir, filepath.Base(name))), err
}

// Exists reports whether a delegate has ever had the layer, and it has not been removed.
func (l Layer) Exists() bool {
	_, err := os.Lstat(filepath.Join(l.Dir, stateFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Create makes the layer for a project, unless it exists.
func (l Layer) Create(project string) error {
	if err := os.MkdirAll(l.Objects().dir, 0o700); err != nil {
		return err
	}
	if l.Exists() {
		return nil
	}
	return l.save(&State{Format: format, Project: wire.Path(project)})
}

// ErrInUse refuses a layer that a sandbox has.
var ErrInUse = errors.New("a running sandbox has these staged changes; wait for it, or abort it, or leave its shell")

// Claim gives the layer to one sandbox: the kernel would accept a second mount, and corrupt it.
func (l Layer) Claim() (release func(), err error) { return claim(l.path("mount.lock")) }

// claim takes a lock, or returns ErrInUse. It waits a moment, since another process may hold it just to see whether it is free.
func claim(file string) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), 100*time.Millisecond, ErrInUse)
	defer cancel()
	return awaitLock(ctx, file)
}

func awaitLock(ctx context.Context, file string) (release func(), err error) {
	lock := flock.New(file)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return func() { _ = lock.Close() }, nil
}

// InUse reports whether a sandbox has the layer.
func (l Layer) InUse() bool {
	release, err := l.Claim()
	if err == nil {
		release()
	}
	return errors.Is(err, ErrInUse)
}

// Unapplied reports whether removing the layer might lose a change that could be applied. In doubt it would.
func (l Layer) Unapplied() bool {
	if !l.Exists() {
		return false
	}
	unapplied := false
	err := l.View(func(state *State) error {
		review, err := l.reviewer(state).choose(nil)
		waits := slices.ContainsFunc(filesOf(review.Files), func(f File) bool { return !f.Rejected })
		unapplied = waits || state.Unsettled || len(state.Applying) > 0
		return err
	})
	return unapplied || err != nil
}

// Unsettled reports whether the latest container may have written more than the record has.
func (l Layer) Unsettled() bool {
	unsettled := false
	_ = l.View(func(state *State) error {
		unsettled = state.Unsettled
		return nil
	})
	return unsettled
}

// RemoveAll removes a tree in which a delegate may have taken away its own permissions.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// temporaryPrefix starts the name of a layer that goes with its owner, whose id follows.
const temporaryPrefix = "temporary-"

// Temporary returns a new layer that is swept if its owner dies.
func Temporary(e env.Env, owner string) (Layer, error) {
	return named(e, temporaryPrefix+owner+"-"+NewName())
}

// TemporaryLayers returns the directory of each temporary layer, with the id of its owner.
func TemporaryLayers(e env.Env) (owners map[string]string, _ error) {
	dir, err := e.StateDir("layers")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	owners = map[string]string{}
	for _, entry := range entries {
		if name, isTemporary := strings.CutPrefix(entry.Name(), temporaryPrefix); isTemporary {
			owners[filepath.Join(dir, entry.Name())], _, _ = strings.Cut(name, "-")
		}
	}
	return owners, err
}
