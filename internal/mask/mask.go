// Package mask finds the paths in a directory tree that a sandbox must not reach:
// secrets, sockets and FIFOs, other mounts, and Paddock's own files.
package mask

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/repo"
)

const (
	// MaxMasks bounds the mounts of one container.
	MaxMasks     = 1000
	maxInspected = 1 << 20
)

// Kind says why a path is masked.
type Kind int

// The kinds of mask.
const (
	Secret     Kind = iota
	Special         // a socket, FIFO or device, which a read-only mount does not shut
	Mounted         // another file system, which covers files that no scan can see
	Unlistable      // a directory whose files may still open by name
)

// Mask is one path to cover.
type Mask struct {
	Path string // slash-separated, from the tree's root
	Dir  bool
	Kind Kind

	info  fs.FileInfo
	stamp time.Time
}

// Same reports whether two masks cover the very same file. A mount is lost when its file is replaced.
func (m Mask) Same(other Mask) bool {
	return m.Path == other.Path && os.SameFile(m.info, other.info) && m.stamp.Equal(other.stamp)
}

// Scanner keeps the masks of one tree current. It is not safe for concurrent use.
type Scanner struct {
	root     string
	rules    Rules
	excluded map[string]Kind
	top      *directory
	watcher  *watcher
	indexes  map[string]trackedFiles
	masks    []Mask
	current  bool
}

type trackedFiles struct {
	changed time.Time
	paths   map[string]bool
}

// Rules adjusts a scanner.
type Rules struct {
	// Private lists directories of the host that are masked if they lie in the tree.
	Private []string
	// KeepNames makes Listing work, at the cost of holding every file's name.
	KeepNames bool
}

// NewScanner prepares to scan root, a real path.
func NewScanner(root string, rules Rules) (*Scanner, error) {
	s := &Scanner{root: root, rules: rules, excluded: map[string]Kind{}, top: &directory{}, indexes: map[string]trackedFiles{}}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	if err != nil {
		return nil, fmt.Errorf("list the mounts in %s: %w", root, err)
	}
	for _, mount := range mounts {
		if path, inside := s.relative(mount.Mountpoint); inside {
			s.excluded[path] = Mounted
		}
	}
	for _, dir := range rules.Private {
		if path, inside := s.relative(dir); inside {
			s.excluded[path] = Secret
		}
	}
	s.watcher = newWatcher(root)
	return s, nil
}

// Close releases the scanner's watches.
func (s *Scanner) Close() { s.watcher.close() }

// Masks returns the masks that the tree needs now, sorted by path.
func (s *Scanner) Masks() ([]Mask, error) {
	if s.watcher.quiet() && s.current {
		return s.masks, nil
	}
	s.current = false
	var masks []Mask
	err := s.visit(s.top, "", place{}, func(path string, listable bool) {
		if mask, ok := s.judge(path, listable); ok {
			masks = append(masks, mask)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("look for secrets in %s: %w", s.root, err)
	}
	slices.SortFunc(masks, func(a, b Mask) int { return strings.Compare(a.Path, b.Path) })
	masks = slices.CompactFunc(masks, Mask.Same)
	if len(masks) > MaxMasks {
		return nil, fmt.Errorf("%s holds %d files to hide, such as %s, and the limit is %d; name a narrower directory", s.root, len(masks), masks[len(masks)/2].Path, MaxMasks)
	}
	s.masks, s.current = masks, true
	return masks, nil
}

// judge decides on a path that the walk found suspect.
func (s *Scanner) judge(path string, listable bool) (Mask, bool) {
	file := s.absolute(path)
	info, err := os.Lstat(file)
	if err != nil {
		return Mask{}, false
	}
	kind, excluded := s.excluded[path]
	switch {
	case excluded:
	case !listable:
		kind = Unlistable
	case info.Mode()&special != 0:
		kind = Special
	case info.Mode()&fs.ModeSymlink != 0:
		// The secret is wherever the link leads. Outside the tree it is out of reach already.
		var inside bool
		file, _ = filepath.EvalSymlinks(file)
		info, err = os.Lstat(file)
		name := path
		if path, inside = s.relative(file); err != nil || !inside || !info.Mode().IsRegular() || s.spared(name, file) {
			return Mask{}, false
		}
	case info.IsDir(), s.spared(path, file):
		return Mask{}, false
	}
	mask := Mask{Path: path, Dir: info.IsDir(), Kind: kind, info: info, stamp: fsinfo.Changed(info)}
	if !info.Mode().IsRegular() {
		mask.stamp = fsinfo.Born(file, info)
	}
	return mask, true
}

// spared reports whether a file may be seen although it goes by a secret's name.
func (s *Scanner) spared(name, file string) bool {
	if strings.EqualFold(filepath.Base(name), ".npmrc") {
		// Hiding one without a credential would turn off settings such as ignore-scripts.
		if content, err := fsinfo.ReadFile(file, maxInspected); err == nil && !npmCredential.Match(content) && !slices.Contains(content, 0) {
			return true
		}
	}
	return s.tracked(file)
}

// tracked reports whether git has the file, whose history then shows it anyway.
func (s *Scanner) tracked(file string) bool {
	repository, found := repo.Find(filepath.Dir(file))
	if !found || repository.GitDir == "" {
		return false
	}
	info, err := os.Stat(filepath.Join(repository.GitDir, "index"))
	if err != nil {
		return false
	}
	index := s.indexes[repository.Root]
	if !index.changed.Equal(fsinfo.Changed(info)) {
		index = trackedFiles{fsinfo.Changed(info), repository.Tracked(SecretName)}
		s.indexes[repository.Root] = index
	}
	path, err := filepath.Rel(repository.Root, file)
	return err == nil && index.paths[filepath.ToSlash(path)]
}

func (s *Scanner) absolute(path string) string {
	return filepath.Join(s.root, filepath.FromSlash(path))
}

func (s *Scanner) relative(file string) (path string, inside bool) {
	path, inside = strings.CutPrefix(file, s.root+string(filepath.Separator))
	return filepath.ToSlash(path), inside
}

// Covers reports whether a path is one of masks, which are sorted, or lies in one.
func Covers(masks []Mask, file string) bool {
	for ; file != "." && file != "/"; file = path.Dir(file) {
		if _, found := slices.BinarySearchFunc(masks, file, func(m Mask, file string) int { return strings.Compare(m.Path, file) }); found {
			return true
		}
	}
	return false
}
