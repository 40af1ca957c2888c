//go:build linux

package testrun

import (
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

// A watcher learns from inotify which of a few files a run opens.
//
// A linter opens every file, and so does a runner that looks for tests. Such a program has a file in the directory of pauses
// meanwhile. One queue has the events of both, so their order is known.
type watcher struct {
	queue     *os.File
	pausesDir string
	// began is the file system's time after the files were prepared.
	began time.Time
	done  chan struct{}

	// The rest belongs to the goroutine that reads, until done is closed.
	files  map[int32]wire.Path
	pauses int
	// duringPause holds the files that were opened since a pause began.
	duringPause, opened, inspected, written map[wire.Path]bool
}

const writeEvents = unix.IN_MODIFY | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF

func watch(root string, files []wire.Path, pausesDir string) (*watcher, error) {
	w := &watcher{pausesDir: pausesDir, done: make(chan struct{}), files: map[int32]wire.Path{}}
	w.duringPause = map[wire.Path]bool{}
	w.opened = map[wire.Path]bool{}
	w.inspected = map[wire.Path]bool{}
	w.written = map[wire.Path]bool{}
	files = slices.DeleteFunc(slices.Clone(files), func(file wire.Path) bool {
		info, err := os.Stat(filepath.Join(root, string(file)))
		return err != nil || info.IsDir()
	})
	if err := w.markStart(); err != nil || len(files) == 0 {
		return w, err
	}
	descriptor, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, errors.Join(err, errLimit)
	}
	w.queue = os.NewFile(uintptr(descriptor), "inotify")
	_, err = unix.InotifyAddWatch(descriptor, pausesDir, unix.IN_CREATE|unix.IN_DELETE|unix.IN_DELETE_SELF)
	for _, file := range files {
		id, errAdd := unix.InotifyAddWatch(descriptor, filepath.Join(root, string(file)), unix.IN_OPEN|writeEvents)
		w.files[int32(id)] = file
		if errors.Is(errAdd, unix.ENOSPC) {
			err = errLimit
		}
	}
	if err != nil {
		return nil, errors.Join(err, w.queue.Close())
	}
	go w.read()
	return w, nil
}

var errLimit = errors.New("raise fs.inotify.max_user_instances and max_user_watches on the engine's machine")

func (w *watcher) markStart() error {
	info, err := os.Stat(w.pausesDir)
	if err == nil {
		w.began = info.ModTime()
	}
	return err
}

// read goes on until the directory of pauses is removed.
func (w *watcher) read() {
	defer close(w.done)
	buffer := make([]byte, 64<<10)
	for {
		n, err := w.queue.Read(buffer)
		if err != nil {
			return
		}
		// An event is its watch, its mask, a cookie, the length of a name, and that name.
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id := int32(binary.NativeEndian.Uint32(rest))
			mask := binary.NativeEndian.Uint32(rest[4:])
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
			if file, isFile := w.files[id]; isFile {
				w.noteFile(file, mask)
			} else if mask&unix.IN_DELETE_SELF != 0 {
				return
			} else {
				w.notePause(mask)
			}
		}
	}
}

func (w *watcher) noteFile(file wire.Path, mask uint32) {
	switch {
	case mask&writeEvents != 0:
		w.written[file] = true
	case mask&unix.IN_OPEN == 0:
	case w.pauses > 0:
		w.duringPause[file] = true
	default:
		w.opened[file] = true
	}
}

func (w *watcher) notePause(mask uint32) {
	if mask&unix.IN_CREATE != 0 {
		w.pauses++
	}
	if mask&unix.IN_DELETE != 0 {
		w.pauses--
	}
	if w.pauses == 0 {
		maps.Copy(w.inspected, w.duringPause)
		clear(w.duringPause)
	}
}

// stop returns what the run has done to the files. A pause that never ended does not count.
func (w *watcher) stop() (events []wire.TestEvent) {
	if w.queue == nil {
		return nil
	}
	defer w.queue.Close()
	// All events of the run are in the queue by now. The deadline is for a directory that still has a pause.
	if os.Remove(w.pausesDir) != nil {
		_ = w.queue.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	} else {
		_ = w.queue.SetReadDeadline(time.Now().Add(2 * time.Second))
	}
	<-w.done
	for _, file := range slices.Sorted(maps.Values(w.files)) {
		if w.opened[file] || w.duringPause[file] {
			events = append(events, wire.TestEvent{Opened: file})
		} else if w.inspected[file] {
			events = append(events, wire.TestEvent{Inspected: file})
		}
		if w.written[file] {
			events = append(events, wire.TestEvent{Written: file})
		}
	}
	return events
}
