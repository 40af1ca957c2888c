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

// A Cache holds the listings and watches of closed scanners, the oldest first. A server gets task after task
// in one project, and the next scanner there need list only what has changed.
type Cache struct {
	mu       sync.Mutex
	scanners []*Scanner
	// watches serves the scanners that are in use too.
	watches watches
}

// key is all that a listing depends on, besides the tree. It is empty if that cannot be compared.
func (s *Scanner) key() string {
	if s.cache == nil || s.rules.Once {
		return ""
	}
	return fmt.Sprintf("%q %#v %#v", s.root, s.rules, s.excluded)
}

// take removes the first scanner that matches, and returns it or nil.
func (c *Cache) take(matches func(*Scanner) bool) *Scanner {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.scanners, matches)
	if i < 0 {
		return nil
	}
	found := c.scanners[i]
	c.scanners = slices.Delete(c.scanners, i, i+1)
	found.expiry.Stop()
	return found
}

// inherit takes over an idle scanner's listings, but not its masks:
// those also depend on files outside the tree, such as git's commits.
func (s *Scanner) inherit() bool {
	key := s.key()
	if key == "" {
		return false
	}
	earlier := s.cache.take(func(other *Scanner) bool { return other.key() == key })
	if earlier == nil {
		return false
	}
	// No watch tells that a directory above has been renamed, or mounted over.
	if now, err := os.Lstat(s.root); err != nil || !os.SameFile(now, earlier.top.info) || !earlier.watcher.resume() {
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
	s.watcher = s.newWatcher(false)
	s.listed = false
	s.rules.Once = true
	if !left.listed || left.key() == "" {
		left.watcher.close()
		return
	}
	left.watcher.rest()
	s.cache.keep(&left)
}

func (c *Cache) keep(s *Scanner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.expiry = time.AfterFunc(idleLife, func() {
		if c.take(func(other *Scanner) bool { return other == s }) != nil {
			s.watcher.close()
		}
	})
	c.scanners = append(c.scanners, s)
	if len(c.scanners) > maxIdle {
		c.dropOldest()
	}
}

func (c *Cache) dropOldest() {
	c.scanners[0].expiry.Stop()
	c.scanners[0].watcher.close()
	c.scanners = slices.Delete(c.scanners, 0, 1)
}

// Close gives up all that the cache holds.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.scanners) > 0 {
		c.dropOldest()
	}
}
