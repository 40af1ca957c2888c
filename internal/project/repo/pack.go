package repo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"strings"
)

const (
	// maxDeltas is the longest chain of deltas that git makes.
	maxDeltas = 4095
	// maxChainBytes bounds the work for one object. It allows for git's usual 50 deltas on the largest one.
	maxChainBytes = 64 * maxObject

	// The kinds of a pack's entry that hold a difference from another object.
	offsetDelta = 6
	idDelta     = 7
)

// findInPack searches a pack's index of version 2, and returns the object's offset or 0.
func (s *objectStore) findInPack(index string, id objectID) int64 {
	file, release, err := s.walk.open(index)
	if err != nil {
		return 0
	}
	defer release()
	read := func(at int64, n int) []byte {
		data := make([]byte, n)
		_, _ = file.ReadAt(data, at) // past the end there are zeros, which match nothing
		return data
	}
	// The header and 256 running counts, one for each first byte, are followed by tables of ids, checksums,
	// offsets and large offsets.
	const counts = 8
	const ids = counts + 256*4
	countUpTo := func(firstByte int) int64 { return int64(binary.BigEndian.Uint32(read(counts+int64(firstByte)*4, 4))) }
	var first int64
	if id[0] > 0 {
		first = countUpTo(int(id[0]) - 1)
	}
	size := int64(len(id))
	position, found := sort.Find(int(countUpTo(int(id[0]))-first), func(i int) int {
		return bytes.Compare([]byte(id), read(ids+(first+int64(i))*size, len(id)))
	})
	if !found {
		return 0
	}
	count := countUpTo(255)
	offsets := ids + count*(size+4)
	offset := binary.BigEndian.Uint32(read(offsets+(first+int64(position))*4, 4))
	const large = 1 << 31
	if offset < large {
		return int64(offset)
	}
	return int64(binary.BigEndian.Uint64(read(offsets+count*4+int64(offset-large)*8, 8)))
}

// A packEntry is the header of an object in a pack. Its numbers are offsets in that pack.
type packEntry struct {
	kind byte
	// start is that of the header, and data that of the compressed content. Only a delta has a base.
	start, data, base int64
}

func (s *objectStore) readPackEntry(pack *os.File, offset int64) (packEntry, error) {
	header := make([]byte, 64)
	if _, err := pack.ReadAt(header, offset); err != nil && !errors.Is(err, io.EOF) {
		return packEntry{}, errNoObject
	}
	c := &cursor{rest: header}
	e := packEntry{kind: header[0] >> 4 & 7, start: offset}
	c.skipSize()
	switch e.kind {
	case offsetDelta:
		e.base = offset - int64(c.offset())
	case idDelta:
		e.base = s.findInPack(strings.TrimSuffix(pack.Name(), ".pack")+".idx", objectID(c.take(s.idBytes)))
	}
	e.data = offset + int64(len(header)-len(c.rest))
	return e, nil
}

// unpack reads the object at an offset. It holds one delta at a time, so a long chain of them takes no more memory.
func (s *objectStore) unpack(pack *os.File, offset int64) (object, error) {
	found, deltas, err := s.findBase(pack, offset)
	if err != nil {
		return object{}, err
	}
	var work int64
	for _, e := range slices.Backward(deltas) {
		delta, err := inflate(pack, e.data)
		if err != nil {
			return object{}, err
		}
		found.content, err = applyDelta(found.content, delta)
		work += int64(len(delta) + len(found.content))
		if err != nil || work > maxChainBytes {
			return object{}, errNoObject
		}
		s.walk.remember(pack, e.start, found)
	}
	return found, nil
}

// findBase follows the deltas from an offset to an object that is stored whole, or was read lately. All lie in one pack.
func (s *objectStore) findBase(pack *os.File, offset int64) (base object, deltas []packEntry, _ error) {
	for len(deltas) <= maxDeltas {
		if known, isKnown := s.walk.recall(pack, offset); isKnown {
			return known, deltas, nil
		}
		e, err := s.readPackEntry(pack, offset)
		if err != nil {
			return object{}, nil, err
		}
		if e.kind == offsetDelta || e.kind == idDelta {
			deltas = append(deltas, e)
			offset = e.base
			continue
		}
		base.kind = e.kind
		base.content, err = inflate(pack, e.data)
		if err == nil {
			s.walk.remember(pack, offset, base)
		}
		return base, deltas, err
	}
	return object{}, nil, errNoObject
}

// applyDelta follows a delta's orders, each of which copies a part of the base or inserts bytes of its own.
func applyDelta(base, delta []byte) ([]byte, error) {
	c := &cursor{rest: delta}
	c.skipSize() // of the base
	c.skipSize() // of the result
	var result []byte
	for len(c.rest) > 0 && len(result) <= maxObject {
		order := c.take(1)[0]
		if order&0x80 == 0 {
			result = append(result, c.take(int(order))...)
			continue
		}
		// The order's bits say which bytes follow, of four for the start and three for the length.
		var numbers [8]byte
		for i := range 7 {
			if order&(1<<i) != 0 {
				numbers[i] = c.take(1)[0]
			}
		}
		start := int(binary.LittleEndian.Uint32(numbers[:4]))
		length := int(binary.LittleEndian.Uint32(numbers[4:]))
		if length == 0 {
			length = 1 << 16
		}
		end := start + length
		if end > len(base) {
			return nil, errNoObject
		}
		result = append(result, base[start:end]...)
	}
	if c.failed || len(result) > maxObject {
		return nil, errNoObject
	}
	return result, nil
}

// skipSize passes over a number whose bytes have their high bit set, all but the last.
func (c *cursor) skipSize() {
	for more := true; more; {
		more = c.take(1)[0]&0x80 != 0
	}
}
