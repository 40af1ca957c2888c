package mask

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A watcher spares the scanner a stat of every directory before each call. The kernel queues an
// event before the change returns, so an empty queue proves that nothing changed; a library that
// delivers events from a goroutine could not. Where it cannot watch everything, it is never quiet.
type watcher struct {
	fd int
	// incomplete is set, by any of the goroutines that add, if a directory could not be watched.
	incomplete atomic.Bool
}

const zfsMagic = 0x2fc12fc1

func newWatcher(root string, wanted bool) *watcher {
	w := &watcher{fd: -1}
	var stat unix.Statfs_t
	if !wanted || unix.Statfs(root, &stat) != nil {
		return w
	}
	// On a network or VM share, changes from the other side raise no event.
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, zfsMagic:
		w.fd, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	}
	return w
}

func (w *watcher) add(dir string) {
	if w.fd < 0 || w.incomplete.Load() {
		return
	}
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB |
		unix.IN_MOVE_SELF | unix.IN_DONT_FOLLOW
	_, err := unix.InotifyAddWatch(w.fd, dir, events)
	// A directory that is gone or closed to us changes again only through its parent.
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
		w.incomplete.Store(true)
	}
}

// quiet reports whether nothing has changed since the last call.
func (w *watcher) quiet() bool {
	if w.incomplete.Load() {
		w.close()
	}
	if w.fd < 0 {
		return false
	}
	var buffer [4096]byte
	for quiet := true; ; quiet = false {
		if _, err := unix.Read(w.fd, buffer[:]); err != nil {
			return quiet && errors.Is(err, unix.EAGAIN)
		}
	}
}

func (w *watcher) close() {
	if w.fd >= 0 {
		_ = unix.Close(w.fd)
		w.fd = -1
	}
}
