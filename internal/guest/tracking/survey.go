//go:build linux

package tracking

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

// A surveyor describes paths under one root as they are, never as a symlink makes them seem.
type surveyor struct {
	root string
	dirs map[string]wire.Type
	// skipped holds the absolute paths of directories that count as empty.
	skipped []string
	// times is set if each entry gets its time.
	times bool
}

func newSurveyor(root wire.Path, skipped ...string) *surveyor {
	return &surveyor{root: string(root), dirs: map[string]wire.Type{".": wire.Directory}, skipped: skipped}
}

func (s *surveyor) describe(file string) wire.Entry {
	entry := wire.Entry{Path: wire.Path(file)}
	parent := s.dirType(path.Dir(file))
	if parent == wire.Unreadable {
		entry.Type = wire.Unreadable
	}
	if parent != wire.Directory {
		return entry
	}
	full := s.root + "/" + file
	info, err := os.Lstat(full)
	if errors.Is(err, fs.ErrNotExist) {
		return entry
	}
	if err != nil {
		entry.Type = wire.Unreadable
		return entry
	}
	stat := info.Sys().(*syscall.Stat_t)
	entry.Size = info.Size()
	entry.Inode = stat.Ino
	mode := info.Mode()
	// A chmod on a directory must not hide its files from the size limit and from review.
	closed := mode.IsDir() && unix.Access(full, unix.R_OK|unix.X_OK) != nil
	if closed && os.Chmod(full, mode|0o500) == nil {
		mode |= 0o500
	}
	if mode.IsRegular() && mode&0o077 == 0 {
		entry.Perm = mode.Perm()
	}
	if changed := time.Unix(stat.Ctim.Unix()); time.Since(changed) > wire.ClockGrain {
		entry.Stamp = fmt.Sprintf("%x.%x.%x", stat.Ino, info.Size(), changed.UnixNano())
	}
	if s.times {
		entry.Changed = stat.Ctim.Nano()
	}
	entry.Type = typeOf(full, mode, int(stat.Uid))
	return entry
}

// dirType returns what stands where a directory is expected. It looks only once.
func (s *surveyor) dirType(dir string) wire.Type {
	found, known := s.dirs[dir]
	if !known {
		found = s.describe(dir).Type
		s.dirs[dir] = found
	}
	return found
}

func typeOf(file string, mode fs.FileMode, owner int) wire.Type {
	switch {
	case mode&fs.ModeSymlink != 0:
		return wire.Link
	case !mode.IsDir() && !mode.IsRegular():
		return wire.Special
	case mode&0o400 == 0, mode.IsDir() && mode&0o100 == 0:
		return wire.Unreadable
	case owner != os.Getuid() && unix.Access(file, unix.R_OK) != nil:
		return wire.Unreadable
	case mode.IsDir():
		return wire.Directory
	case mode&0o100 != 0:
		return wire.Executable
	}
	return wire.File
}

func (s *surveyor) children(dir string, visit func(wire.Entry)) {
	if slices.Contains(s.skipped, s.root+"/"+dir) {
		return
	}
	names, _ := os.ReadDir(s.root + "/" + dir) // describe tells if it cannot be read
	for _, name := range names {
		visit(s.describe(path.Join(dir, name.Name())))
	}
}

// walk visits all under dir that is not a directory.
func (s *surveyor) walk(dir string, visit func(wire.Entry)) {
	s.children(dir, func(entry wire.Entry) {
		if entry.Type == wire.Directory {
			s.walk(string(entry.Path), visit)
		} else {
			visit(entry)
		}
	})
}

// Survey sends a description of the paths that the host names, and if asked of all that have changed.
func (t *Tracker) Survey(r wire.Survey, out io.Writer) error {
	buffer := bufio.NewWriterSize(wire.Framer{W: out, Kind: wire.Data}, 64<<10)
	encoder := json.NewEncoder(buffer)
	s := newSurveyor(r.Root, t.Caches...)
	s.times = r.Times
	send := func(entry wire.Entry) { _ = encoder.Encode(entry) } // Flush reports a failed write
	if r.Changed {
		t.changed(s, r.All, send)
	}
	for _, file := range r.Paths {
		if r.CopyUp {
			// This changes nothing, so it needs no permission, and the overlay copies the file all the same.
			err := os.Lchown(s.root+"/"+string(file), -1, -1)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if r.Children {
			s.children(string(file), send)
		} else {
			send(s.describe(string(file)))
		}
	}
	return buffer.Flush()
}
