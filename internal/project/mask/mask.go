// Package mask finds the paths in a directory tree that a sandbox must not reach:
// secrets, sockets and FIFOs, other mounts, and Paddock's own files.
package mask

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/project/pattern"
	"github.com/paddock/paddock/internal/project/repo"
)

const (
	// MaxMasks bounds the mounts of one container.
	MaxMasks     = 1000
	maxInspected = 1 << 20
	// maxCompared bounds a file that is compared with its committed version. A larger one stays hidden.
	maxCompared = 64 << 20
)

// Kind says why a path is masked.
type Kind int

// The kinds of mask.
const (
	Secret     Kind = iota
	Special         // a socket, FIFO or device, which a read-only mount does not shut
	Mounted         // another file system, which covers files that no scan can see
	Unlistable      // a directory whose files may still open by name
	Cached          // what a cache of the image takes the place of
)

// Mask is one path to cover.
type Mask struct {
	Path string // slash-separated, from the tree's root
	Dir  bool
	Kind Kind
	// Content, if not empty, is what the file shows instead.
	Content string
	// IsLinked is set if the path is masked because of a link to it.
	IsLinked bool

	info  fs.FileInfo
	stamp time.Time
}

// Same reports whether two masks cover the very same file. A mount is lost when its file is replaced,
// but not when it is rewritten in place.
func (m Mask) Same(other Mask) bool {
	return m.Path == other.Path && os.SameFile(m.info, other.info) && m.stamp.Equal(other.stamp)
}

// SameStandIn reports whether two masks both show other content in place of one path.
func (m Mask) SameStandIn(other Mask) bool {
	return m.Path == other.Path && m.Content != "" && other.Content != ""
}

// Scanner keeps the masks of one tree current. It is not safe for concurrent use.
type Scanner struct {
	root     string
	rules    Rules
	cache    *Cache
	excluded map[string]Kind
	top      *directory
	watcher  *watcher
	commits  *repo.Commits
	// unchangedFixtures holds when each file last changed that was found to be as it is committed.
	unchangedFixtures map[string]time.Time
	masks             []Mask
	// sensitive is nil until it is asked for after a scan.
	sensitive *Sensitive
	// listed is set if top held the whole tree when the watcher was last quiet, and current if masks did too.
	listed, current bool
	scanned         time.Time
	expiry          *time.Timer // while it is idle
}

// Rules adjusts a scanner.
type Rules struct {
	// Private lists directories of the host that are masked if they lie in the tree.
	Private []string
	// Cached lists the paths, from the tree's root, that caches take the place of.
	Cached []string
	// Hide adds to the built-in list, and Unhide makes exceptions to it.
	Hide, Unhide pattern.List
	// Skip is a directory that another scanner has.
	Skip string
	// GitDir is set if the tree is itself a git directory.
	GitDir bool
	// Once spares the watches of a scanner that is asked only once, and need not be closed.
	Once bool
	// KeepNames makes Listing work, at the cost of holding every file's name.
	KeepNames bool
}

// NewScanner prepares to scan root, a real path. It starts from what the cache has of that tree, unless the cache is nil.
func NewScanner(root string, rules Rules, cache *Cache) (*Scanner, error) {
	s := &Scanner{
		root:              root,
		cache:             cache,
		rules:             rules,
		excluded:          map[string]Kind{},
		top:               &directory{},
		unchangedFixtures: map[string]time.Time{},
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	if err != nil {
		return nil, fmt.Errorf("list the mounts in %s: %w", root, err)
	}
	for _, mount := range mounts {
		if path, inside := s.relative(mount.Mountpoint); inside {
			s.excluded[path] = Mounted
		}
	}
	for _, path := range rules.Cached {
		s.excluded[path] = Cached
	}
	for _, dir := range rules.Private {
		if path, inside := s.relative(dir); inside {
			s.excluded[path] = Secret
		}
	}
	if !s.inherit() {
		s.watcher = s.newWatcher(!rules.Once)
	}
	return s, nil
}

func (s *Scanner) newWatcher(wanted bool) *watcher {
	if s.cache == nil {
		return new(watches).newWatcher(s.root, wanted)
	}
	return s.cache.watches.newWatcher(s.root, wanted)
}

// Masks returns the masks that the tree needs now, sorted by path.
func (s *Scanner) Masks() ([]Mask, error) {
	masks, err := s.All()
	if len(masks) > MaxMasks {
		return nil, fmt.Errorf("%s holds %d files to hide, such as %s, and the limit is %d; "+
			"name a narrower directory, or hide whole directories in the policy",
			s.root, len(masks), masks[len(masks)/2].Path, MaxMasks)
	}
	return masks, err
}

// ChangedSince reports whether the tree may have changed between a time and the last call of Masks.
func (s *Scanner) ChangedSince(t time.Time) bool { return s.scanned.After(t) }

// All is Masks with no limit on their number.
func (s *Scanner) All() ([]Mask, error) {
	if !s.watcher.quiet() {
		s.listed = false
	}
	if s.listed && s.current {
		return s.masks, nil
	}
	s.current = false
	s.sensitive = nil
	s.scanned = time.Now()
	if !s.listed {
		var workers errgroup.Group
		workers.SetLimit(2 * min(runtime.GOMAXPROCS(0), 4))
		s.update(&workers, s.top, "", place{git: s.rules.GitDir})
		_ = workers.Wait() // each directory keeps its own failure
	}
	s.commits = &repo.Commits{}
	var masks []Mask
	err := s.visit(s.top, "", func(path string, why suspicion) {
		if mask, ok := s.judge(path, why); ok {
			masks = append(masks, mask)
			masks = append(masks, s.historyOf(mask)...)
		}
	})
	s.listed = err == nil
	if err != nil {
		return nil, fmt.Errorf("look for secrets in %s: %w", s.root, err)
	}
	s.masks = withoutCovered(onePerPath(masks))
	s.current = true
	return s.masks, nil
}

// onePerPath sorts masks, and keeps the one of the first Kind for each path.
func onePerPath(masks []Mask) []Mask {
	slices.SortFunc(masks, func(a, b Mask) int { return cmp.Or(strings.Compare(a.Path, b.Path), int(a.Kind-b.Kind)) })
	return slices.CompactFunc(masks, func(a, b Mask) bool { return a.Path == b.Path })
}

// withoutCovered drops the masks that lie in a directory that is covered already, as a link's target may.
func withoutCovered(masks []Mask) []Mask {
	var opaque []Mask
	for _, m := range masks {
		if m.Dir {
			opaque = append(opaque, m)
		}
	}
	return slices.DeleteFunc(masks, func(m Mask) bool { return Covers(opaque, path.Dir(m.Path)) })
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
	byPath := func(m Mask, file string) int { return strings.Compare(m.Path, file) }
	for ; file != "." && file != "/"; file = path.Dir(file) {
		if _, found := slices.BinarySearchFunc(masks, file, byPath); found {
			return true
		}
	}
	return false
}
