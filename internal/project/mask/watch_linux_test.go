package mask

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// held counts the cache's watches, as the kernel has them.
func held(t *testing.T, c *Cache) int {
	if len(c.watches.members) == 0 {
		return 0
	}
	return strings.Count(string(Must(os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", c.watches.fd)))(t)), "inotify wd:")
}

// treeOf returns a tree of so many directories.
func treeOf(t *testing.T, dirs int) string {
	files := Files{}
	for i := range dirs - 1 {
		files[fmt.Sprint("d", i, "/f")] = ""
	}
	dir := Dir(t, files)
	if !raisesEvents(dir) {
		t.Skip("the temporary directory raises no events")
	}
	return dir
}

func scanned(t *testing.T, c *Cache, dir string, rules Rules) *Scanner {
	s := Must(NewScanner(dir, rules, c))(t)
	Must(s.Masks())(t)
	return s
}

// findsNewSecret checks that a scanner sees a file that is made now.
func findsNewSecret(t *testing.T, s *Scanner, name string) {
	t.Helper()
	Put(t, s.root, Files{name: "secret"})
	Equal(t, Covers(Must(s.Masks())(t), name), true)
}

func TestOneWatchForADirectory(t *testing.T) {
	c := &Cache{}
	dir := treeOf(t, 50)
	reading, staged, inner := scanned(t, c, dir, Rules{}), scanned(t, c, dir, Rules{KeepNames: true}), scanned(t, c, dir+"/d1", Rules{})
	Equal(t, held(t, c), 50)

	// One that reads the queue does not take the others' events, and one that closes leaves their watches.
	findsNewSecret(t, reading, "d1/.env")
	Equal(t, Covers(Must(staged.Masks())(t), "d1/.env"), true)
	Equal(t, Covers(Must(inner.Masks())(t), ".env"), true)
	reading.Close()
	inner.Close()
	c.Close()
	Equal(t, held(t, c), 50)
	findsNewSecret(t, staged, "d1/id_rsa")
	Equal(t, staged.watcher.quiet(), true)
	staged.Close()
	c.Close()
	Equal(t, held(t, c), 0)
}

func TestWatchesStayWithinTheirShare(t *testing.T) {
	Equal(t, watchLimit() > 0 && watchLimit() <= maxWatches, true)
	c := &Cache{watches: watches{limit: 30}}
	defer c.Close()
	first, second := treeOf(t, 20), treeOf(t, 25)
	scanned(t, c, first, Rules{}).Close()
	running := scanned(t, c, second, Rules{})
	Equal(t, held(t, c), 25) // the idle one has made room

	unwatched := scanned(t, c, first, Rules{})
	Equal(t, held(t, c), 25)
	findsNewSecret(t, unwatched, "d3/.env")
	findsNewSecret(t, running, "d3/.env")
	unwatched.Close()
	running.Close()
}
