package mirror

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// manifestFile has its format in its name. One of another format is not found, and the mirror is filled anew.
const manifestFile = "manifest-1"

// A manifest is what a mirror was sent. It is never changed: an update makes another.
type manifest struct {
	// Stamp is also in the volume, while that is just as this says.
	Stamp string
	// Dirs holds each directory's entries, sorted by name. The top one is ".".
	Dirs map[string][]entry
}

// An entry is a file as it stood in the project just before it was read.
type entry struct {
	Name string
	Mode fs.FileMode
	// The rest is zero for a directory. No program can set Changed back, so it also shows an edit that keeps size and time.
	Size, Modified, Changed int64
	Inode                   uint64
	// Hash is the SHA-256 of what was sent. It is empty if the file could not be read.
	Hash string
	// Unsure is set if the file had changed so recently that it could do so again and keep its times.
	Unsure bool
}

// current reports whether an entry that was sent is still what the project has.
func (e entry) current(now entry) bool {
	// Only a stand-in has a hash before it is read.
	if now.Hash == "" {
		now.Hash = e.Hash
	}
	return e == now
}

// present reports whether the mirror has the entry. It lacks a file that could not be read.
func (e entry) present() bool { return e.Mode.IsDir() || e.Hash != "" }

func find(entries []entry, name string) (entry, bool) {
	at, found := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return entry{}, false
	}
	return entries[at], true
}

// at returns what was sent for a path.
func (m *manifest) at(file string) (entry, bool) {
	e, found := find(m.Dirs[path.Dir(file)], path.Base(file))
	return e, found && e.present()
}

// forget removes a directory, and all below it.
func (m *manifest) forget(dir string) {
	for _, e := range m.Dirs[dir] {
		if e.Mode.IsDir() {
			m.forget(path.Join(dir, e.Name))
		}
	}
	delete(m.Dirs, dir)
}

func readManifest(name string) (*manifest, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := &manifest{}
	return m, gob.NewDecoder(bufio.NewReader(file)).Decode(m)
}

// write needs the slot's lock. After a crash the file is missing, old or damaged, and the mirror is filled anew.
func (m *manifest) write(name string) error {
	file, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(file).Encode(m), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
