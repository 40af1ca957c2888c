package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// Objects is a layer's store of file contents. Each is a file that is named by its SHA-256.
type Objects struct{ dir string }

// Objects returns the layer's store.
func (l Layer) Objects() Objects { return Objects{dir: l.path("objects")} }

// Path returns the file that holds a version's content.
func (o Objects) Path(v Version) string {
	return filepath.Join(o.dir, filepath.Base(v.Hash))
}

// Store saves content. Call it while the record is locked, and name the result in the record, or it is swept.
func (o Objects) Store(mode patch.Mode, content io.Reader) (Version, error) {
	temporary, err := os.CreateTemp(o.dir, "new-")
	if err != nil {
		return Version{}, err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(temporary, sum), content)
	v := Version{Mode: mode, Hash: hex.EncodeToString(sum.Sum(nil))}
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), o.Path(v))
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return v, err
}

// content reads a version, and checks it against its hash.
func (o Objects) content(v Version) (string, error) {
	if v.Mode == patch.Absent {
		return "", nil
	}
	content, err := os.ReadFile(o.Path(v))
	if err != nil {
		return "", err
	}
	if sum := sha256.Sum256(content); hex.EncodeToString(sum[:]) != v.Hash {
		return string(content), fmt.Errorf("%s is damaged", o.Path(v))
	}
	return string(content), nil
}

// contents reads the two sides of a change.
func (o Objects) contents(from, to Version) (before, after string, err error) {
	before, err = o.content(from)
	if err != nil {
		return "", "", err
	}
	after, err = o.content(to)
	return before, after, err
}

// size returns the length of a version's content, or 0 if there is none.
func (o Objects) size(v Version) int64 {
	if v.Mode == patch.Absent {
		return 0
	}
	info, err := os.Stat(o.Path(v))
	if err != nil {
		return 0
	}
	return info.Size()
}

// sync makes a version last through a power cut.
func (o Objects) sync(v Version) error {
	if v.Mode == patch.Absent {
		return nil
	}
	file, err := os.OpenFile(o.Path(v), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// sweep removes the objects that the record no longer names.
func (o Objects) sweep(state *State) {
	named := map[string]bool{}
	files := slices.Clone(state.Files)
	for _, past := range state.Applies {
		files = append(files, past.Files...)
	}
	if state.Check != nil {
		files = append(files, state.Check.Generated...)
	}
	if state.Repair != nil {
		files = slices.Concat(files, state.Repair.Earlier, state.Repair.Borrowed)
	}
	for _, f := range files {
		named[f.Base.Hash] = true
		named[f.Ours.Hash] = true
	}
	for _, s := range state.steps() {
		named[s.Before.Hash] = true
		named[s.After.Hash] = true
	}
	objects, _ := os.ReadDir(o.dir)
	for _, object := range objects {
		if !named[object.Name()] {
			_ = os.Remove(filepath.Join(o.dir, object.Name()))
		}
	}
}

// link gives a version another name. A link needs no room, and this may be done to free a full disk.
func (o Objects) link(v Version, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	err := os.Link(o.Path(v), name)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// file reads a version.
func (o Objects) file(name wire.Path, v Version) (patch.File, error) {
	content, err := o.content(v)
	return patch.File{Path: string(name), Mode: v.Mode, Content: content}, err
}

// storeFile is the reverse of file.
func (o Objects) storeFile(file patch.File) (Version, error) {
	if file.Mode == patch.Absent {
		return Version{}, nil
	}
	return o.Store(file.Mode, strings.NewReader(file.Content))
}

// merge joins the delegate's change and the user's, to both the mode and the content.
func (o Objects) merge(base, ours, theirs Version) (merged Version, conflict string, err error) {
	baseFile, errBase := o.file("", base)
	ourFile, errOurs := o.file("", ours)
	theirFile, errTheirs := o.file("", theirs)
	if err := errors.Join(errBase, errOurs, errTheirs); err != nil {
		return ours, "", err
	}
	joined, conflict := patch.Join(baseFile, ourFile, theirFile)
	if conflict != "" {
		return ours, conflict, nil
	}
	merged, err = o.storeFile(joined)
	return merged, "", err
}
