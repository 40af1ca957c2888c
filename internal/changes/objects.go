package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
)

// ObjectPath returns the file that holds a version's content.
func (l Layer) ObjectPath(v Version) string {
	return filepath.Join(l.Dir, "objects", filepath.Base(v.Hash))
}

// Store saves content. Call it while the record is locked, and name the result in the record, or it is swept.
func (l Layer) Store(mode patch.Mode, content io.Reader) (Version, error) {
	temporary, err := os.CreateTemp(filepath.Join(l.Dir, "objects"), "new-")
	if err != nil {
		return Version{}, err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(temporary, sum), content)
	v := Version{Mode: mode, Hash: hex.EncodeToString(sum.Sum(nil))}
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), l.ObjectPath(v))
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return v, err
}

// content reads a version, and checks it against its hash.
func (l Layer) content(v Version) (string, error) {
	if v.Mode == patch.Absent {
		return "", nil
	}
	content, err := os.ReadFile(l.ObjectPath(v))
	if err != nil {
		return "", err
	}
	if sum := sha256.Sum256(content); hex.EncodeToString(sum[:]) != v.Hash {
		return string(content), fmt.Errorf("%s is damaged", l.ObjectPath(v))
	}
	return string(content), nil
}

// contents reads the two sides of a change.
func (l Layer) contents(from, to Version) (before, after string, err error) {
	before, err = l.content(from)
	if err != nil {
		return "", "", err
	}
	after, err = l.content(to)
	return before, after, err
}

// size returns the length of a version's content, or 0 if there is none.
func (l Layer) size(v Version) int64 {
	if v.Mode == patch.Absent {
		return 0
	}
	info, err := os.Stat(l.ObjectPath(v))
	if err != nil {
		return 0
	}
	return info.Size()
}

// sync makes a version last through a power cut.
func (l Layer) sync(v Version) error {
	if v.Mode == patch.Absent {
		return nil
	}
	file, err := os.OpenFile(l.ObjectPath(v), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Settle marks that the record has the last change of the latest container.
func (l Layer) Settle() error {
	return l.View(func(state *State) error {
		state.Unsettled = false
		if err := l.save(state); err != nil {
			return err
		}
		l.sweep(state)
		return nil
	})
}

// sweep removes the objects that the record no longer names.
func (l Layer) sweep(state *State) {
	named := map[string]bool{}
	files := slices.Clone(state.Files)
	for _, past := range state.Applies {
		files = append(files, past.Files...)
	}
	for _, f := range files {
		named[f.Base.Hash] = true
		named[f.Ours.Hash] = true
	}
	for _, s := range state.steps() {
		named[s.Before.Hash] = true
		named[s.After.Hash] = true
	}
	objects, _ := os.ReadDir(filepath.Join(l.Dir, "objects"))
	for _, object := range objects {
		if !named[object.Name()] {
			_ = os.Remove(filepath.Join(l.Dir, "objects", object.Name()))
		}
	}
}
