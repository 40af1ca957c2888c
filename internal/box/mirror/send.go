package mirror

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// openAttempts allows for a file that is replaced just as it is opened.
	openAttempts = 5
	// coarseGrain is the most by which a file system rounds its times.
	coarseGrain = 2 * time.Second
)

// errReplaced means that another file stands at a path than was listed.
var errReplaced = errors.New("it keeps being replaced")

// A sender writes what differs between a source and a manifest to an archive, and makes the next manifest.
type sender struct {
	*lister
	archive *tar.Writer
	// outdated holds the directories of the manifest that need a look.
	outdated map[string]bool
	next     *manifest
	// sent is told the size of each file.
	sent func(bytes int64)
}

func (l *lister) send(archive *tar.Writer, last *manifest, outdated map[string]bool, sent func(int64)) (*manifest, error) {
	root, err := os.OpenRoot(l.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	next := &manifest{Dirs: map[string]folder{}}
	maps.Copy(next.Dirs, last.Dirs)
	s := &sender{lister: l, archive: archive, outdated: outdated, next: next, sent: sent}
	return next, s.sendDir(".", root)
}

// sendDir goes by handles, so that no directory that is swapped for a symlink can lead it to a hidden file.
func (s *sender) sendDir(dir string, root *os.Root) error {
	opened, err := root.Open(".")
	if err != nil {
		return err
	}
	listed := time.Now()
	own, errStat := opened.Stat()
	infos, errList := s.list(dir, opened)
	if err := errors.Join(errStat, errList, opened.Close()); err != nil {
		return err
	}
	made := folder{Perm: s.Perms(dir, own), Inode: fsinfo.Inode(own), Masked: s.maskedIn(dir)}
	// A file system with coarse times may not keep a directory's at all.
	if changed := fsinfo.Changed(own); !isCoarse(changed) && listed.Sub(changed) > wire.ClockGrain {
		made.Changed = changed.UnixNano()
	}
	header := &tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: int64(made.Perm), ModTime: own.ModTime()}
	if err := s.writeHeader(header); err != nil {
		return err
	}
	before := slices.Collect(s.next.Dirs[dir].Entries.all)
	now, err := s.sendEntries(dir, root, infos, before)
	if err != nil {
		return err
	}
	if len(now) < len(infos) {
		made.Changed = 0
	}
	for _, e := range now {
		made.Latest = max(made.Latest, e.changed)
	}
	made.Entries = pack(now)
	s.next.Dirs[dir] = made
	return s.sendRemovals(dir, before, now)
}

func isCoarse(t time.Time) bool { return t.Nanosecond()%int(10*time.Millisecond) == 0 }

// sendEntries leaves out what has gone, or has come to be hidden, since it was listed.
func (s *sender) sendEntries(dir string, root *os.Root, infos []fs.FileInfo, before []entry) (now []entry, _ error) {
	hides := s.Hider(dir)
	for _, info := range infos {
		isMadeUp := s.standIn(dir, info.Name()) != "" || slices.Contains(s.MountPoints, path.Join(dir, info.Name()))
		if !isMadeUp && hides(fs.FileInfoToDirEntry(info)) {
			continue
		}
		e, err := s.sendEntry(dir, root, info, before)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		now = append(now, e)
	}
	return now, nil
}

// sendEntry sends a file or directory unless the mirror has it, and looks again at one that is replaced meanwhile.
func (s *sender) sendEntry(dir string, root *os.Root, info fs.FileInfo, before []entry) (e entry, err error) {
	file := path.Join(dir, info.Name())
	old, _ := find(before, info.Name())
	for range openAttempts {
		e = s.describe(dir, info)
		if old.current(e) && !s.outdated[file] {
			return old, nil
		}
		err = s.sendAny(file, root, info, &e)
		if !errors.Is(err, errReplaced) {
			return e, err
		}
		info, err = root.Lstat(e.name)
		if err != nil {
			return e, err
		}
		info = fsinfo.Plain(root.Name(), info)
	}
	return e, fmt.Errorf("%s: %w", filepath.Join(s.Dir, file), errReplaced)
}

func (s *sender) sendAny(file string, root *os.Root, info fs.FileInfo, e *entry) error {
	if slices.Contains(s.MountPoints, file) {
		return s.writeHeader(&tar.Header{Typeflag: tar.TypeDir, Name: file, Mode: 0o755})
	}
	if info.IsDir() {
		return s.sendSubdir(file, root, info)
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: int64(e.mode.Perm()), ModTime: info.ModTime()}
	if content := s.standIn(path.Dir(file), e.name); content != "" {
		return s.sendText(header, content)
	}
	changed := fsinfo.Changed(info)
	grain := wire.ClockGrain
	if isCoarse(changed) {
		grain = coarseGrain
	}
	if time.Since(changed) < grain {
		e.changed = 0
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		return s.sendLink(header, root, e)
	}
	return s.sendFile(header, root, info, e)
}

func (s *sender) sendSubdir(dir string, parent *os.Root, listed fs.FileInfo) error {
	root, err := parent.OpenRoot(listed.Name())
	if errors.Is(err, fs.ErrPermission) {
		return fs.ErrNotExist // it was closed after the masks were found, which leave out such a directory
	}
	if err != nil {
		return unlessReplaced(parent, listed, err)
	}
	defer root.Close()
	if info, err := root.Stat("."); err != nil || !fsinfo.Same(info, listed) {
		return errReplaced
	}
	return s.sendDir(dir, root)
}

// unlessReplaced returns errReplaced in place of an error that came from another file than the listed one.
func unlessReplaced(root *os.Root, listed fs.FileInfo, failure error) error {
	if now, err := root.Lstat(listed.Name()); err != nil || !fsinfo.Same(now, listed) {
		return errReplaced
	}
	return failure
}

func (s *sender) sendText(header *tar.Header, content string) error {
	header.Size = int64(len(content))
	if err := s.writeHeader(header); err != nil {
		return err
	}
	_, err := io.WriteString(s.archive, content)
	return err
}

func (s *sender) sendLink(header *tar.Header, root *os.Root, e *entry) error {
	target, err := root.Readlink(e.name)
	if err != nil {
		return errReplaced
	}
	header.Typeflag = tar.TypeSymlink
	header.Linkname = filepath.ToSlash(target)
	e.hash = sha256.Sum256([]byte(header.Linkname))
	return s.writeHeader(header)
}

func (s *sender) sendFile(header *tar.Header, root *os.Root, listed fs.FileInfo, e *entry) error {
	content, err := root.OpenFile(e.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil // the delegate could not read it either
	}
	if err != nil {
		return unlessReplaced(root, listed, err)
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	if !fsinfo.Same(info, listed) || !fsinfo.IsFile(info.Mode()) {
		return errReplaced
	}
	// If it has been written since it was listed, it is sent as it is now, and again the next time.
	header.Size = info.Size()
	if err := s.writeHeader(header); err != nil {
		return err
	}
	sum := sha256.New()
	err = wire.CopyExactly(io.MultiWriter(s.archive, sum), content, header.Size)
	e.hash = [sha256.Size]byte(sum.Sum(nil))
	s.sent(header.Size)
	return err
}

// sendRemovals removes what the mirror had in a directory, and was sent nothing in place of.
func (s *sender) sendRemovals(dir string, before, now []entry) error {
	for _, old := range before {
		file := path.Join(dir, old.name)
		e, listed := find(now, old.name)
		if old.mode.IsDir() && !e.mode.IsDir() {
			s.next.forget(file)
		}
		if !old.present() || listed && e.present() {
			continue
		}
		if err := s.writeHeader(&tar.Header{Typeflag: wire.Removal, Name: file}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) writeHeader(header *tar.Header) error {
	header.Format = tar.FormatPAX // the others drop the fractions of a second
	return s.archive.WriteHeader(header)
}
