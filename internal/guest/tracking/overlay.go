//go:build linux

package tracking

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// A layer is an overlay over a mirror. It tells what has changed from the upper directory, so the work does not grow
// with the project. That only says where to look: the truth is in the merged view.
type layer struct {
	wire.Track
	seed maphash.Seed

	mu sync.Mutex
	// surveyed holds what differed from the lower layer when the host last asked, and signature the upper one then.
	surveyed  stamps
	signature uint64
	// lowerFiles remembers the files below each directory of the lower layer that the view has lost.
	lowerFiles map[string][]string
}

// gone is the stamp of a file that only the lower layer has.
const gone = "gone"

func newLayer(r wire.Track) (*layer, error) {
	l := &layer{Track: r, seed: maphash.MakeSeed(), lowerFiles: map[string][]string{}}
	// The view's top directory is the upper layer's, and build tools go by its time.
	top, err := os.Stat(string(r.Lower))
	if err != nil {
		return nil, err
	}
	root := string(r.Root)
	return l, errors.Join(os.Chmod(root, top.Mode().Perm()|0o700), os.Chtimes(root, top.ModTime(), top.ModTime()))
}

// An upperSummary sums up the upper layer.
type upperSummary struct {
	began time.Time
	bytes int64
	// signature changes with any file. Recent is set if a file has changed so lately that a second change
	// could get the same time, and so leave the signature as it is.
	signature uint64
	recent    bool
}

func (l *layer) summarize() upperSummary {
	r := upperSummary{began: time.Now(), signature: 1}
	l.walkUpper(".", func(file string, info fs.FileInfo) bool {
		stat := info.Sys().(*syscall.Stat_t)
		changed := time.Unix(stat.Ctim.Unix())
		r.bytes += max(info.Size(), wire.BlockSize)
		r.recent = r.recent || r.began.Sub(changed) < wire.ClockGrain
		r.signature += maphash.String(l.seed, file) ^ maphash.Comparable(l.seed, [3]int64{
			int64(stat.Ino), info.Size(), changed.UnixNano(),
		})
		return true
	})
	return r
}

// walkUpper visits what is below a directory of the upper layer.
func (l *layer) walkUpper(dir string, visit func(file string, info fs.FileInfo) (descend bool)) {
	infos, err := readDir(path.Join(string(l.Upper), dir))
	if errors.Is(err, fs.ErrPermission) {
		// A chmod must not hide files from the size limit and from review. Describing the directory makes it readable.
		newSurveyor(l.Root).describe(dir)
		infos, _ = readDir(path.Join(string(l.Upper), dir))
	}
	for _, info := range infos {
		if file := path.Join(dir, info.Name()); visit(file, info) && info.IsDir() {
			l.walkUpper(file, visit)
		}
	}
}

func readDir(dir string) ([]fs.FileInfo, error) {
	opened, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return opened.Readdir(-1)
}

// measure also reports whether nothing has changed since the last survey.
func (l *layer) measure() (bytes int64, quiet bool) {
	r := l.summarize()
	l.mu.Lock()
	defer l.mu.Unlock()
	return r.bytes, r.signature == l.signature
}

// changed visits what differs from the last call, or with all from the lower layer.
func (l *layer) changed(view *surveyor, all bool, visit func(wire.Entry)) {
	r := l.summarize()
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.surveyed
	if all {
		before = nil
	}
	now := make(stamps, len(before))
	l.differences(view, func(entry wire.Entry) {
		if entry.Type == wire.Missing || entry.Type == wire.Directory {
			entry.Stamp = gone
		}
		if _, seen := now[entry.Path]; !seen && before.differ(entry) {
			visit(entry)
		}
		now[entry.Path] = entry.Stamp
	})
	for file := range before {
		if _, stays := now[file]; !stays {
			visit(view.describe(string(file)))
		}
	}
	l.surveyed = now
	l.signature = r.signature
	if r.recent {
		l.signature = 0
	}
}

// differences visits each path at which the view has another file than the lower layer, or has lost one.
// It may visit a path twice.
func (l *layer) differences(view *surveyor, visit func(wire.Entry)) {
	lower := newSurveyor(l.Lower)
	l.walkUpper(".", func(file string, _ fs.FileInfo) bool {
		now := view.describe(file)
		was := lower.describe(file)
		// A directory that is merged with the lower one of the same name has that one's inode number.
		// One that was remade or renamed has another.
		if now.Type == wire.Directory && was.Type == wire.Directory && now.Inode == was.Inode {
			return true
		}
		switch now.Type {
		case wire.Missing:
		case wire.Directory:
			view.walk(file, visit)
		default:
			visit(now)
		}
		for _, lost := range l.filesAt(lower, was) {
			visit(view.describe(lost))
		}
		return false
	})
}

// filesAt lists the files that the lower layer has at or below one of its entries.
func (l *layer) filesAt(lower *surveyor, entry wire.Entry) []string {
	at := string(entry.Path)
	switch entry.Type {
	case wire.Missing:
		return nil
	case wire.Directory:
	default:
		return []string{at}
	}
	files, known := l.lowerFiles[at]
	if !known {
		lower.walk(at, func(below wire.Entry) { files = append(files, string(below.Path)) })
		l.lowerFiles[at] = files
	}
	return files
}
