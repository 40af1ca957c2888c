package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/patch"
)

// ObjectPath returns the file that holds a version's content.
func (l Layer) ObjectPath(v Version) string {
	return filepath.Join(l.Dir, "objects", filepath.Base(v.Hash))
}

// Store saves content. Call it within Update, and name the result in the record, or it is swept.
func (l Layer) Store(mode patch.Mode, content io.Reader) (Version, error) {
	temporary, err := os.CreateTemp(filepath.Join(l.Dir, "objects"), "new-")
	if err != nil {
		return Version{}, err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(temporary, sum), content)
	v := Version{Mode: mode, Hash: hex.EncodeToString(sum.Sum(nil))}
	if err = errors.Join(err, temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), l.ObjectPath(v))
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return v, err
}

func (l Layer) content(v Version) (string, error) {
	if v.Mode == patch.Absent {
		return "", nil
	}
	content, err := os.ReadFile(l.ObjectPath(v))
	if sum := sha256.Sum256(content); err == nil && hex.EncodeToString(sum[:]) != v.Hash {
		err = fmt.Errorf("%s is damaged", l.ObjectPath(v))
	}
	return string(content), err
}

// sweep removes the objects that the record no longer names.
func (l Layer) sweep(state *State) {
	named := map[string]bool{}
	for _, f := range state.Files {
		named[f.Base.Hash], named[f.Ours.Hash] = true, true
	}
	for _, s := range state.Applying {
		named[s.Before.Hash], named[s.After.Hash] = true, true
	}
	objects, _ := os.ReadDir(filepath.Join(l.Dir, "objects"))
	for _, object := range objects {
		if !named[object.Name()] {
			_ = os.Remove(filepath.Join(l.Dir, "objects", object.Name()))
		}
	}
}
