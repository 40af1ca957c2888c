// Package changes keeps a staged delegate's work on the host, shows it for review and applies it.
//
// For each changed path a layer holds the version that the delegate started from and the one that it
// made, as files named by their hash. Review and apply read only those, never what a delegate can write.
package changes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

const (
	format    = 1
	stateFile = "layer.json"
	// MaxFile bounds a file that can be reviewed and applied.
	MaxFile = 64 << 20
)

// Layer is the directory that holds one session's staged changes. Any process may use it.
type Layer struct{ Dir string }

// NewName returns a name for a layer.
func NewName() string { return strings.ToLower(rand.Text()) }

// Named returns the layer of that name in the state directory. It need not exist.
func Named(name string) (Layer, error) {
	dir, err := dirs.State("layers")
	return Layer{filepath.Join(dir, filepath.Base(name))}, err
}

// State is a layer's record. Its JSON is the stored format.
type State struct {
	Format  int       `json:"format"`
	Project wire.Path `json:"project"`
	// Staging is how containers get the layer: "overlay" or "copy".
	Staging   string           `json:"staging,omitempty"`
	Protect   []policy.Pattern `json:"protect,omitempty"`
	Unprotect []policy.Pattern `json:"unprotect,omitempty"`

	// Since is when the latest container got its view of the project.
	// Unsettled is set until its last change has been recorded.
	Since     time.Time `json:"since"`
	Unsettled bool      `json:"unsettled,omitempty"`

	Files []File `json:"files"`
	// Covered lists the paths at which the layer hides whatever the project has.
	Covered []wire.Path `json:"covered,omitempty"`
	// Ignored counts the changed files that the project's ignore rules leave out.
	Ignored int `json:"ignored,omitempty"`
	// GitDirs lists the .git directories that changed.
	GitDirs []wire.Path `json:"git_dirs,omitempty"`

	// Revision names the delegate's work so far, and Shown is the last one that a reviewer saw.
	Revision string `json:"revision,omitempty"`
	Shown    string `json:"shown,omitempty"`
	// Applying is the journal of an apply that has not finished.
	Applying []step `json:"applying,omitempty"`
}

// File is a path that the delegate touched.
type File struct {
	Path wire.Path `json:"path"`
	// Base is what the delegate started from, or what was last applied.
	Base Version `json:"base,omitzero"`
	Ours Version `json:"ours,omitzero"`
	// Conflict is set if the base is unknown, since the user changed the file first.
	Conflict bool `json:"conflict,omitempty"`
	// Problem says why the file can never be applied.
	Problem string `json:"problem,omitempty"`
	// Private marks ignored output and git's data, which only the next container gets.
	Private bool `json:"private,omitempty"`
	Applied bool `json:"applied,omitempty"`
}

// Pending reports whether the file is a change that has not been applied.
func (f File) Pending() bool {
	return !f.Private && (f.Base != f.Ours || f.Conflict || f.Problem != "")
}

// Version is a file's mode and content. The zero value is no file.
type Version struct {
	Mode patch.Mode `json:"mode,omitempty"`
	Hash string     `json:"hash,omitempty"`
}

// Exists reports whether a delegate has ever had the layer, and it has not been removed.
func (l Layer) Exists() bool {
	_, err := os.Lstat(filepath.Join(l.Dir, stateFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Create makes the layer for a project, unless it exists.
func (l Layer) Create(project string) error {
	if err := os.MkdirAll(filepath.Join(l.Dir, "objects"), 0o700); err != nil || l.Exists() {
		return err
	}
	return l.save(&State{Format: format, Project: wire.Path(project)})
}

// View calls read with the record, while nobody changes it.
func (l Layer) View(read func(*State) error) error {
	lock := flock.New(filepath.Join(l.Dir, "record.lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the staged changes: %w", err)
	}
	defer lock.Close()
	path := filepath.Join(l.Dir, stateFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var state State
	if err := json.Unmarshal(content, &state); state.Format > format {
		return fmt.Errorf("%s has format %d, and this Paddock reads up to %d; upgrade Paddock", path, state.Format, format)
	} else if err != nil {
		return fmt.Errorf("%s is damaged: %w; the delegate's files are still in %s", path, err, l.Dir)
	}
	return read(&state)
}

// Update is View that saves the record if change succeeds.
func (l Layer) Update(change func(*State) error) error {
	return l.View(func(state *State) error {
		if err := change(state); err != nil {
			return err
		}
		return l.save(state)
	})
}

func (l Layer) save(state *State) error {
	return atomicwriter.WriteFile(filepath.Join(l.Dir, stateFile), jsonx.Raw(state), 0o600)
}

// ErrInUse refuses a layer that a sandbox has.
var ErrInUse = errors.New("a running sandbox has these staged changes; wait for it, or abort it")

// Claim gives the layer to one sandbox: the kernel would accept a second mount, and corrupt it.
func (l Layer) Claim() (release func(), err error) {
	lock := flock.New(filepath.Join(l.Dir, "mount.lock"))
	// Another process may hold it just to see whether it is free.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrInUse
	} else if err != nil {
		return nil, err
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
	unapplied := false
	return l.Exists() && (l.View(func(state *State) error {
		review, err := l.choose(state, nil)
		unapplied = len(review.Files) > 0 || state.Unsettled
		return err
	}) != nil || unapplied)
}

// Size returns the bytes that the layer's files hold.
func (l Layer) Size() (total int64) {
	_ = filepath.WalkDir(l.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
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

// TemporaryPrefix starts the name of a layer that goes with its owner, whose id follows.
const TemporaryPrefix = "temporary-"

// Temporary returns a new layer that is swept if its owner dies.
func Temporary(owner string) (Layer, error) { return Named(TemporaryPrefix + owner + "-" + NewName()) }
