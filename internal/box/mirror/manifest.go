package mirror

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
)

// manifestFile has its format in its name. One of another format is not found, and the mirror is filled anew.
const manifestFile = "manifest-1"

const bufferSize = 256 << 10

// A manifest is what a mirror was sent. It is never changed: an update makes another.
type manifest struct {
	// Stamp is also in the volume, while that is just as this says.
	Stamp string
	// Dirs holds each directory by its path. The top one is ".".
	Dirs map[string]folder
}

// A folder is a directory as it stood in the project just before it was listed.
type folder struct {
	Perm  fs.FileMode
	Inode uint64
	// Changed is zero unless it vouches for the names: the same time and the same Masked mean the same entries.
	Changed int64
	Masked  string
	// Latest is when a file in it last changed.
	Latest  int64
	Entries packedEntries
}

// A storedHead starts the file, and a storedDir follows for each directory. All at once they would need a buffer of their size.
type storedHead struct {
	Stamp string
	Dirs  int
}

// A storedDir has a sum that shows damage to its entries.
type storedDir struct {
	Path   string
	Folder folder
	Sum    uint32
}

// forget removes a directory, and all below it.
func (m *manifest) forget(dir string) {
	for e := range m.Dirs[dir].Entries.all {
		if e.mode.IsDir() {
			m.forget(path.Join(dir, e.name))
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
	decoder := gob.NewDecoder(bufio.NewReaderSize(file, bufferSize))
	var head storedHead
	if err := decoder.Decode(&head); err != nil {
		return nil, err
	}
	m := &manifest{Stamp: head.Stamp, Dirs: map[string]folder{}}
	for range head.Dirs {
		var dir storedDir
		if err := decoder.Decode(&dir); err != nil {
			return nil, err
		}
		if dir.Sum != crc32.ChecksumIEEE(dir.Folder.Entries) {
			return nil, errors.New(name + " is damaged")
		}
		m.Dirs[dir.Path] = dir.Folder
	}
	return m, nil
}

// write needs the slot's lock. After a crash the file is missing, old or damaged, and the mirror is filled anew.
func (m *manifest) write(name string) error {
	file, err := os.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, bufferSize)
	encoder := gob.NewEncoder(buffer)
	err = encoder.Encode(storedHead{Stamp: m.Stamp, Dirs: len(m.Dirs)})
	for dir, f := range m.Dirs {
		err = cmp.Or(err, encoder.Encode(storedDir{Path: dir, Folder: f, Sum: crc32.ChecksumIEEE(f.Entries)}))
	}
	if err := errors.Join(err, buffer.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
