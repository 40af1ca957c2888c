//go:build linux

package guest

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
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
	// A directory that its owner has closed would hide its files from the limit and from review.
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

func (c *copies) survey(r wire.Survey, out io.Writer) error {
	buffer := bufio.NewWriterSize(wire.Framer{W: out, Kind: wire.Data}, 64<<10)
	encoder := json.NewEncoder(buffer)
	s := newSurveyor(r.Root, c.caches...)
	send := func(entry wire.Entry) { _ = encoder.Encode(entry) } // Flush reports a failed write
	if r.Changed {
		c.changed(s, r.All, send)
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

func fetch(r wire.Fetch, out io.Writer) error {
	buffer := bufio.NewWriterSize(wire.Framer{W: out, Kind: wire.Data}, 128<<10)
	archive := tar.NewWriter(buffer)
	for _, file := range r.Paths {
		if err := pack(archive, string(r.Root+"/"+file)); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), buffer.Flush())
}

// pack adds one member. For what cannot be read just now it adds an empty one of type Removal.
func pack(archive *tar.Writer, path string) error {
	if target, err := os.Readlink(path); err == nil {
		return packContent(archive, strings.NewReader(target), int64(len(target)))
	}
	file, info, err := openRegular(path)
	if err != nil {
		return archive.WriteHeader(&tar.Header{Name: "member", Typeflag: wire.Removal})
	}
	defer file.Close()
	return packContent(archive, file, info.Size())
}

func packContent(archive *tar.Writer, content io.Reader, size int64) error {
	if err := archive.WriteHeader(&tar.Header{Name: "member", Typeflag: tar.TypeReg, Size: size}); err != nil {
		return err
	}
	return wire.CopyExactly(archive, content, size)
}
