package repo

import (
	"os"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// maxRecalled bounds the bytes of the objects that a walk keeps.
const maxRecalled = 32 << 20

// A walkCache speeds up reading many objects. It keeps packs open, and recent objects, since the next is mostly
// stored as a difference from one of those. A nil one keeps nothing.
type walkCache struct {
	files map[string]*os.File
	// Once recent is full it becomes older, and what is not asked for again by the next time is dropped.
	recent, older map[packPlace]object
	recentBytes   int
}

// A packPlace is where an object lies.
type packPlace struct {
	pack   *os.File
	offset int64
}

func newWalkCache() *walkCache {
	return &walkCache{files: map[string]*os.File{}, recent: map[packPlace]object{}}
}

// open returns a file, and what to call once it has been read.
func (w *walkCache) open(name string) (_ *os.File, release func(), _ error) {
	if w != nil && w.files[name] != nil {
		return w.files[name], func() {}, nil
	}
	file, err := fsinfo.Open(name)
	if err != nil || w == nil {
		return file, func() { _ = file.Close() }, err
	}
	w.files[name] = file
	return file, func() {}, nil
}

func (w *walkCache) recall(pack *os.File, offset int64) (_ object, found bool) {
	if w == nil {
		return object{}, false
	}
	if known, found := w.recent[packPlace{pack, offset}]; found {
		return known, true
	}
	known, found := w.older[packPlace{pack, offset}]
	if found {
		w.remember(pack, offset, known)
	}
	return known, found
}

func (w *walkCache) remember(pack *os.File, offset int64, found object) {
	if w == nil || found.kind == commitObject {
		return
	}
	if w.recentBytes > maxRecalled/2 {
		w.older = w.recent
		w.recent = map[packPlace]object{}
		w.recentBytes = 0
	}
	w.recent[packPlace{pack, offset}] = found
	w.recentBytes += cap(found.content)
}

func (w *walkCache) close() {
	for _, file := range w.files {
		_ = file.Close() // it was only read
	}
}
