package mask

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	maxIdle  = 4
	idleLife = 10 * time.Minute
)

// idle holds the listings and watches of closed scanners, the oldest first. A server gets task after task
// in one project, and the next scanner there need list only what has changed.
var idle struct {
	sync.Mutex
	scanners []*Scanner
}

// key is all that a listing depends on, besides the tree. It is empty if that cannot be compared.
func (s *Scanner) key() string {
	if s.rules.Protected != nil || s.rules.Once {
		return ""
	}
	return fmt.Sprintf("%q %#v %#v", s.root, s.rules, s.excluded)
}

// takeIdle removes the first scanner that matches, and returns it or nil.
func takeIdle(matches func(*Scanner) bool) *Scanner {
	idle.Lock()
	defer idle.Unlock()
	i := slices.IndexFunc(idle.scanners, matches)
	if i < 0 {
		return nil
	}
	found := idle.scanners[i]
	idle.scanners = slices.Delete(idle.scanners, i, i+1)
	found.expiry.Stop()
	return found
}

// inherit takes over an idle scanner's listings, but not its masks: those also depend on files outside the tree, such as git's commits.
func (s *Scanner) inherit() bool {
	key := s.key()
	earlier := takeIdle(func(other *Scanner) bool { return other.key() == key })
	if earlier == nil {
		return false
	}
	// No watch tells that a directory above has been renamed, or mounted over.
	if now, err := os.Lstat(s.root); err != nil || !os.SameFile(now, earlier.top.info) {
		earlier.watcher.close()
		return false
	}
	s.top = earlier.top
	s.watcher = earlier.watcher
	s.listed = true
	return true
}

// Close gives up the scanner's listings and watches. If it is used again, it starts anew.
func (s *Scanner) Close() {
	left := *s
	s.top = &directory{}
	s.watcher = newWatcher(s.root, false)
	s.listed = false
	if s.rules.Once = true; !left.listed || left.key() == "" {
		left.watcher.close()
		return
	}
	idle.Lock()
	defer idle.Unlock()
	left.expiry = time.AfterFunc(idleLife, func() {
		if takeIdle(func(other *Scanner) bool { return other == &left }) != nil {
			left.watcher.close()
		}
	})
	if idle.scanners = append(idle.scanners, &left); len(idle.scanners) > maxIdle {
		idle.scanners[0].expiry.Stop()
		idle.scanners[0].watcher.close()
		idle.scanners = slices.Delete(idle.scanners, 0, 1)
	}
}
