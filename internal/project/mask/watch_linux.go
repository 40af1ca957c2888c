package mask

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	zfsMagic = 0x2fc12fc1
	// The user's editor draws on the same budget of watches. A process takes one part in watchShare, and at most maxWatches.
	watchShare = 8
	maxWatches = 16384
)

// watches is a process's one inotify instance, which has one watch for a directory however many scanners ask.
// The zero value is ready.
type watches struct {
	mu sync.Mutex
	// limit is found at the first use.
	limit int
	// fd is open while there are members.
	fd      int
	members []*watcher
	// asking holds the members that have asked for each watch.
	asking map[int32][]*watcher
}

// A watcher spares the scanner a stat of every directory before each call. The kernel queues an
// event before the change returns, so an empty queue proves that nothing changed; a library that
// delivers events from a goroutine could not. Where it cannot watch everything, it is never quiet.
type watcher struct {
	// shared guards the rest.
	shared *watches
	// member is set while it watches every directory that it was given, and changed once one of those has.
	member, changed bool
	// idle is set while no sandbox has its scanner, and evicted if it then had to make room.
	idle, evicted bool
}

// newWatcher returns one that is never quiet if it is not wanted.
func (s *watches) newWatcher(root string, wanted bool) *watcher {
	w := &watcher{shared: s}
	if !wanted || !raisesEvents(root) {
		return w
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limit == 0 {
		s.limit = watchLimit()
	}
	if len(s.members) == 0 {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return w
		}
		s.fd = fd
		s.asking = map[int32][]*watcher{}
	}
	s.members = append(s.members, w)
	w.member = true
	return w
}

// raisesEvents is false for a network or VM share, where changes from the other side raise none.
func raisesEvents(dir string) bool {
	var stat unix.Statfs_t
	local := []uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic,
	}
	return unix.Statfs(dir, &stat) == nil && slices.Contains(local, uint32(stat.Type))
}

func watchLimit() int {
	content, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	budget, err := strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil {
		budget = 8192 // the least that any kernel has by default
	}
	return min(budget/watchShare, maxWatches)
}

func (w *watcher) add(dir string) {
	s := w.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if !w.member {
		return
	}
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB |
		unix.IN_MOVE_SELF | unix.IN_DONT_FOLLOW
	added, err := unix.InotifyAddWatch(s.fd, dir, events)
	// A directory that is gone or closed to us changes again only through its parent.
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return
	}
	if err != nil {
		s.remove(w)
		return
	}
	if watch := int32(added); !slices.Contains(s.asking[watch], w) {
		s.asking[watch] = append(s.asking[watch], w)
	}
	for w.member && len(s.asking) > s.limit {
		s.makeRoom(w)
	}
}

// makeRoom removes the oldest idle member, or else the one that asks for more.
func (s *watches) makeRoom(asker *watcher) {
	for _, member := range s.members {
		if member.idle {
			member.evicted = true
			s.remove(member)
			return
		}
	}
	s.remove(asker)
}

// remove ends a membership, and the watches that nobody else has asked for.
func (s *watches) remove(w *watcher) {
	isIt := func(other *watcher) bool { return other == w }
	w.member = false
	s.members = slices.DeleteFunc(s.members, isIt)
	if len(s.members) == 0 {
		_ = unix.Close(s.fd)
		s.asking = nil
		return
	}
	for watch, askers := range s.asking {
		s.asking[watch] = slices.DeleteFunc(askers, isIt)
		if len(s.asking[watch]) == 0 {
			delete(s.asking, watch)
			_, _ = unix.InotifyRmWatch(s.fd, uint32(watch)) // it may have gone with its directory
		}
	}
}

// quiet reports whether nothing has changed since the last call.
func (w *watcher) quiet() bool {
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	if !w.member {
		return false
	}
	w.shared.drain()
	quiet := !w.changed
	w.changed = false
	return quiet
}

// drain passes the queued events on to the members that they concern.
func (s *watches) drain() {
	var buffer [4096]byte
	for {
		n, err := unix.Read(s.fd, buffer[:])
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		if err != nil {
			markChanged(s.members)
			return
		}
		// An event has the watch, the mask, a cookie and the length of the name that follows.
		for rest := buffer[:n]; len(rest) > 0; rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):] {
			s.deliver(int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]))
		}
	}
}

func (s *watches) deliver(watch int32, event uint32) {
	if event&unix.IN_Q_OVERFLOW != 0 {
		markChanged(s.members)
	}
	markChanged(s.asking[watch])
	if event&unix.IN_IGNORED != 0 {
		delete(s.asking, watch)
	}
}

func markChanged(watchers []*watcher) {
	for _, w := range watchers {
		w.changed = true
	}
}

// rest lets the watches go if another scanner needs the room.
func (w *watcher) rest() {
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	w.idle = true
}

// resume ends a rest, and reports whether the watcher is still as it was.
func (w *watcher) resume() bool {
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	w.idle = false
	return !w.evicted
}

func (w *watcher) close() {
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	if w.member {
		w.shared.remove(w)
	}
}
