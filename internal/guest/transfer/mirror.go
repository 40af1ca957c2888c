//go:build linux

package transfer

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

const (
	// fewFiles is how many are flushed one by one. Past that it is quicker to flush the whole file system.
	fewFiles = 64
)

// An updater applies one archive to a mirror's tree.
type updater struct {
	tree  string
	delta bool
	// dirs get their times last, since each member changes that of its directory.
	dirs []*tar.Header
	// written holds the files' paths, up to one more than fewFiles.
	written []string
	buffer  []byte
}

// UpdateMirror applies the archive that follows a request to a mirror.
func UpdateMirror(r wire.MirrorUpdate, in io.Reader) error {
	return receive(in, r.Gzip, func(archive io.Reader) error { return updateMirror(r, archive) })
}

// updateMirror takes the stamp away first and writes the new one last, so that a half-made tree never has one.
func updateMirror(r wire.MirrorUpdate, archive io.Reader) error {
	volume := string(r.Volume)
	u := &updater{tree: volume, delta: r.Delta, buffer: make([]byte, 128<<10)}
	if r.Delta {
		return u.apply(archive)
	}
	u.tree = path.Join(volume, wire.MirrorTree)
	top, err := os.Open(volume)
	if err != nil {
		return err
	}
	defer top.Close()
	// The container of a process that was killed may still be writing.
	if err := unix.Flock(int(top.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	if err := beginUpdate(volume, r.Expect); err != nil {
		return err
	}
	if err := u.apply(archive); err != nil {
		return err
	}
	if err := u.flush(top); err != nil {
		return err
	}
	stamp := path.Join(volume, wire.MirrorStamp)
	if err := os.WriteFile(stamp, []byte(r.Stamp), 0o644); err != nil {
		return err
	}
	return flushFile(stamp)
}

func beginUpdate(volume, expected string) error {
	if expected == "" {
		return errors.Join(os.Mkdir(path.Join(volume, wire.MirrorTree), 0o755), AddCommonParts(volume))
	}
	stamp := path.Join(volume, wire.MirrorStamp)
	found, _ := os.ReadFile(stamp) // a missing one is not the expected one
	if string(found) != expected {
		return errors.New("the mirror is not as it was left")
	}
	for _, part := range []string{wire.MirrorTree, wire.EmptyName, wire.HostsName} {
		if _, err := os.Lstat(path.Join(volume, part)); err != nil {
			return err
		}
	}
	return os.Remove(stamp)
}

// AddCommonParts adds what the volumes of both a mirror and a layer have: an empty directory and a hosts file.
func AddCommonParts(volume string) error {
	return errors.Join(
		os.MkdirAll(path.Join(volume, wire.EmptyName), 0o755),
		os.WriteFile(path.Join(volume, wire.HostsName), []byte(wire.Hosts), 0o644),
	)
}

func (u *updater) apply(archive io.Reader) error {
	if err := wire.Members(archive, u.member); err != nil {
		return err
	}
	for _, header := range u.dirs {
		if err := os.Chtimes(path.Join(u.tree, header.Name), header.ModTime, header.ModTime); err != nil {
			return err
		}
	}
	return nil
}

// member relies on the archive's order: a directory comes before all that is in it.
func (u *updater) member(header *tar.Header, content io.Reader) error {
	file := path.Join(u.tree, header.Name)
	switch header.Typeflag {
	case wire.Removal:
		if u.delta {
			return unix.Mknod(file, unix.S_IFCHR, 0)
		}
		return os.RemoveAll(file)
	case tar.TypeDir:
		u.dirs = append(u.dirs, header)
		return makeDir(file, fs.FileMode(header.Mode).Perm()|0o700)
	case tar.TypeSymlink:
		return replacing(file, func() error { return makeLink(file, header) })
	}
	if len(u.written) <= fewFiles {
		u.written = append(u.written, file)
	}
	return replacing(file, func() error { return u.makeFile(file, header, content) })
}

// replacing makes something, and removes first what turns out to be in its way.
func replacing(file string, create func() error) error {
	err := create()
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	return create()
}

func makeDir(dir string, mode fs.FileMode) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		if err := replacing(dir, func() error { return os.Mkdir(dir, mode) }); err != nil {
			return err
		}
	}
	return os.Chmod(dir, mode)
}

func makeLink(file string, header *tar.Header) error {
	if err := os.Symlink(header.Linkname, file); err != nil {
		return err
	}
	modified := unix.NsecToTimespec(header.ModTime.UnixNano())
	return unix.UtimesNanoAt(unix.AT_FDCWD, file, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (u *updater) makeFile(file string, header *tar.Header, content io.Reader) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Given the file itself, the copy would make a buffer of its own each time.
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, content, u.buffer)
	return errors.Join(err,
		out.Chmod(fs.FileMode(header.Mode).Perm()),
		out.Close(),
		os.Chtimes(file, header.ModTime, header.ModTime),
	)
}

// flush makes the files last through a crash of the engine's machine.
func (u *updater) flush(volume *os.File) error {
	if len(u.written) > fewFiles {
		return unix.Syncfs(int(volume.Fd()))
	}
	for _, file := range u.written {
		if err := flushFile(file); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

func flushFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
