//go:build !linux

package mask

// A watcher is never quiet here, so the scanner checks each directory's time before each call.
type watcher struct{}

func newWatcher(string, bool) *watcher { return &watcher{} }
func (*watcher) add(string)            {}
func (*watcher) quiet() bool           { return false }
func (*watcher) close()                {}
