//go:build !linux

package mask

// watches has nothing to share here.
type watches struct{}

// A watcher is never quiet here, so the scanner checks each directory's time before each call.
type watcher struct{}

func (*watches) newWatcher(string, bool) *watcher { return &watcher{} }

func (*watcher) add(string)   {}
func (*watcher) quiet() bool  { return false }
func (*watcher) rest()        {}
func (*watcher) resume() bool { return true }
func (*watcher) close()       {}
