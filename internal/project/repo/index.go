package repo

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const (
	maxIndex = 1 << 30
	// maxPath is twice what Linux can open. Paths share their starts, so without a limit a small file could fill the memory.
	maxPath = 8 << 10
	// statBytes is the length of the times, numbers and sizes that start an entry. The mode is among them.
	statBytes  = 40
	modeOffset = 24
	// extendedFlag says that an entry has a second word of flags.
	extendedFlag = 0x4000
)

var errDamagedIndex = errors.New("git's index is damaged, or in an unknown format")

// Index is the files that git tracks.
type Index struct {
	// entries is sorted by path. In a sparse index, a path that ends in a slash stands for a whole directory.
	entries []entry
	// extensions holds what follows the entries in the file, by its name.
	extensions map[string][]byte
}

// An entry is a path of the index or of a tree, and its object.
type entry struct {
	path string
	id   objectID
	mode uint32
	// The rest is only for the index: the times and numbers of the file, and the two words of flags.
	stat                string
	flags, furtherFlags uint16
}

// Index reads the index, which a new repository does not have yet.
func (r Repo) Index() (*Index, error) {
	if r.GitDir == "" {
		return nil, errors.New("the repository's git directory is unknown")
	}
	idBytes := r.idBytes()
	entries, extensions, err := readIndex(filepath.Join(r.GitDir, "index"), idBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return &Index{}, nil
	}
	if link := extensions["link"]; err == nil && link != nil {
		entries, err = r.joinShared(entries, link, idBytes)
	}
	if err != nil {
		return nil, err
	}
	return &Index{entries, extensions}, nil
}

// Has reports whether git tracks a slash-separated path, or anything below it.
func (i *Index) Has(file string) bool {
	if _, found := i.search(file); found {
		return true
	}
	if at, _ := i.search(file + "/"); at < len(i.entries) && strings.HasPrefix(i.entries[at].path, file+"/") {
		return true
	}
	at, _ := i.search(file)
	if at == 0 {
		return false
	}
	before := i.entries[at-1].path
	return strings.HasSuffix(before, "/") && strings.HasPrefix(file, before)
}

// Executable reports whether git has a file as one. Where a file system has no such bit, only git knows.
func (i *Index) Executable(file string) bool {
	at, found := i.search(file)
	return found && i.entries[at].mode == 0o100755
}

func (i *Index) search(file string) (int, bool) {
	return slices.BinarySearchFunc(i.entries, file, func(e entry, file string) int { return strings.Compare(e.path, file) })
}

// Digest names what is staged. Unlike the file, it stays the same when `git status` refreshes the index.
func (i *Index) Digest() string {
	sum := sha256.New()
	var line []byte
	for _, e := range i.entries {
		line = append(line[:0], e.path...)
		line = append(line, e.id...)
		line = binary.BigEndian.AppendUint32(line, e.mode)
		sum.Write(line)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// A cursor reads a binary format. Once it has run past the end it is failed, and returns zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest = nil
		c.failed = true
		return make([]byte, statBytes)
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.take(4)) }

// until returns the bytes before the next end byte, and passes over that too.
func (c *cursor) until(end byte) []byte {
	taken := c.take(bytes.IndexByte(c.rest, end))
	c.take(1)
	return taken
}

// offset reads the number of variable length that git uses in an index and in a pack.
func (c *cursor) offset() int {
	b := c.take(1)[0]
	value := int(b & 0x7f)
	for b&0x80 != 0 {
		b = c.take(1)[0]
		value = (value+1)<<7 | int(b&0x7f)
	}
	return value
}

// readIndex decodes versions 2 to 4. In a split index, the extension "link" names the shared part.
func readIndex(file string, idBytes int) (entries []entry, extensions map[string][]byte, err error) {
	content, err := fsinfo.ReadFile(file, maxIndex)
	if err != nil {
		return nil, nil, err
	}
	c := &cursor{rest: content}
	signature := string(c.take(4))
	version := c.uint32()
	if signature != "DIRC" || version < 2 || version > 4 {
		return nil, nil, errDamagedIndex
	}
	whole := string(content)
	previous := ""
	count := c.uint32()
	entries = make([]entry, 0, min(int(count), len(content)/statBytes))
	for ; count > 0 && !c.failed; count-- {
		e := readEntry(c, whole[len(whole)-len(c.rest):], version, idBytes, previous)
		entries = append(entries, e)
		previous = e.path
	}
	extensions = map[string][]byte{}
	for len(c.rest) > idBytes {
		name := string(c.take(4))
		data := c.take(int(c.uint32()))
		optional := name[0] >= 'A' && name[0] <= 'Z'
		if name != "link" && name != "sdir" && !optional {
			c.failed = true
		}
		extensions[name] = data
	}
	if c.failed || len(c.rest) != idBytes {
		return nil, nil, errDamagedIndex
	}
	return entries, extensions, nil
}

// readEntry is also given the rest of the cursor as a string. The entry shares that, which spares three copies.
func readEntry(c *cursor, rest string, version uint32, idBytes int, previous string) entry {
	start := len(c.rest)
	e := entry{mode: binary.BigEndian.Uint32(c.take(statBytes)[modeOffset:])}
	c.take(idBytes)
	if c.failed {
		return e
	}
	e.stat = rest[:statBytes]
	e.id = objectID(rest[statBytes : statBytes+idBytes])
	e.flags = binary.BigEndian.Uint16(c.take(2))
	if e.flags&extendedFlag != 0 {
		e.furtherFlags = binary.BigEndian.Uint16(c.take(2))
	}
	if version < 4 {
		name := rest[start-len(c.rest):]
		nameBytes := len(c.until(0))
		e.path = name[:min(nameBytes, len(name))]
		length := start - len(c.rest)
		c.take((8 - length%8) % 8) // an entry is padded to a multiple of eight
		return e
	}
	// Version 4 says how much of the previous path to drop, and what to add.
	dropped := c.offset()
	if dropped < 0 || dropped > len(previous) {
		c.failed = true
		return e
	}
	e.path = previous[:len(previous)-dropped] + string(c.until(0))
	c.failed = c.failed || len(e.path) > maxPath
	return e
}

// joinShared completes a split index, whose first entries replace some of the shared one's and have no path.
func (r Repo) joinShared(own []entry, link []byte, idBytes int) ([]entry, error) {
	c := &cursor{rest: link}
	id := c.take(idBytes)
	if c.failed {
		return nil, errDamagedIndex
	}
	if bytes.Count(id, []byte{0}) == len(id) {
		return own, nil
	}
	shared, _, err := readIndex(filepath.Join(r.GitDir, fmt.Sprintf("sharedindex.%x", id)), idBytes)
	if err != nil {
		return nil, errors.Join(errDamagedIndex, err)
	}
	deleted := readBitmap(c, len(shared))
	replaced := readBitmap(c, len(shared))
	var joined []entry
	for i, e := range shared {
		if replaced[i] && len(own) > 0 {
			own[0].path = e.path
			e = own[0]
			own = own[1:]
		}
		if !deleted[i] {
			joined = append(joined, e)
		}
	}
	if c.failed {
		return nil, errDamagedIndex
	}
	joined = append(joined, own...)
	slices.SortStableFunc(joined, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return joined, nil
}

// readBitmap returns the first n bits of an EWAH bitmap. Each marker word in it gives a run of equal words,
// and the number of literal words that follow.
func readBitmap(c *cursor, n int) []bool {
	bits := make([]bool, 0, n)
	c.uint32() // the number of bits
	words := &cursor{rest: c.take(8 * int(c.uint32()))}
	c.uint32() // the position of the last marker
	for len(words.rest) > 0 && len(bits) < n {
		marker := binary.BigEndian.Uint64(words.take(8))
		for run := (marker >> 1 & 0xffffffff) * 64; run > 0 && len(bits) < n; run-- {
			bits = append(bits, marker&1 == 1)
		}
		for literals := marker >> 33; literals > 0 && !words.failed; literals-- {
			word := binary.BigEndian.Uint64(words.take(8))
			for bit := range 64 {
				bits = append(bits, word>>bit&1 == 1)
			}
		}
	}
	return append(bits, make([]bool, n)...)[:n]
}
