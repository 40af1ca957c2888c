package mirror

import (
	"crypto/sha256"
	"encoding/binary"
	"io/fs"
	"slices"
	"strings"
)

// An entry is a file as it stood in the project just before it was read. Of a directory it has only the name and the type.
type entry struct {
	name string
	mode fs.FileMode
	facts
	// hash is of what was sent. It is zero if the file could not be read.
	hash [sha256.Size]byte
}

// facts tell whether a file is as it was. No program can set changed back, so it shows an edit that keeps size and time.
// It is zero if the file had changed so recently that it could do so again and keep it.
type facts struct {
	size, modified, changed int64
	inode                   uint64
}

func (e entry) wasRead() bool { return e.hash != [sha256.Size]byte{} }

// present reports whether the mirror has the entry.
func (e entry) present() bool { return e.mode.IsDir() || e.wasRead() }

// current reports whether an entry that was sent is still what the project has.
func (e entry) current(now entry) bool {
	// Only a stand-in has a hash before it is read.
	if !now.wasRead() {
		now.hash = e.hash
	}
	return e == now
}

// find looks in entries that are sorted by name.
func find(entries []entry, name string) (entry, bool) {
	at, found := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return entry{}, false
	}
	return entries[at], true
}

// packedEntries is a directory's entries, sorted by name. Packed, those of a large project load and save at the speed of a copy.
// Each is six numbers of 8 bytes, of which the first is the length of the name, then the hash, and then the name.
type packedEntries []byte

const numberBytes = 6 * 8

func pack(entries []entry) (packed packedEntries) {
	for _, e := range entries {
		for _, number := range []int64{int64(len(e.name)), int64(e.mode), e.size, e.modified, e.changed, int64(e.inode)} {
			packed = binary.LittleEndian.AppendUint64(packed, uint64(number))
		}
		packed = append(packed, e.hash[:]...)
		packed = append(packed, e.name...)
	}
	return packed
}

func (p packedEntries) all(yield func(entry) bool) {
	number := func(index int) int64 { return int64(binary.LittleEndian.Uint64(p[8*index:])) }
	for len(p) > 0 {
		const nameAt = numberBytes + sha256.Size
		end := nameAt + number(0)
		e := entry{
			name:  string(p[nameAt:end]),
			mode:  fs.FileMode(number(1)),
			facts: facts{size: number(2), modified: number(3), changed: number(4), inode: uint64(number(5))},
			hash:  [sha256.Size]byte(p[numberBytes:nameAt]),
		}
		if !yield(e) {
			return
		}
		p = p[end:]
	}
}
