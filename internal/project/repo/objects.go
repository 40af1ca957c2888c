package repo

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const (
	// maxObject bounds an object that is read. No larger file is reviewed.
	maxObject = 65 << 20
	// maxDeltas is the longest chain of deltas that git makes.
	maxDeltas = 4095

	// The kinds of a pack's entry that hold a difference from another object.
	offsetDelta = 6
	idDelta     = 7
)

var errNoObject = errors.New("git's object is missing, damaged or too large")

// An objectID is an object's hash, as raw bytes.
type objectID string

// An objectStore reads a repository's objects, loose or packed. It keeps no file open.
type objectStore struct {
	dirs []string
	// packs holds the path of each pack, without its extension.
	packs   []string
	idBytes int
}

func (r Repo) idBytes() int {
	settings := readOwnSettings(filepath.Join(r.CommonDir, "config"))
	if strings.EqualFold(settings.Get("extensions.objectformat"), "sha256") {
		return sha256.Size
	}
	return sha1.Size
}

func (r Repo) objects() *objectStore {
	own := filepath.Join(r.CommonDir, "objects")
	s := &objectStore{dirs: []string{own}, idBytes: r.idBytes()}
	alternates, _ := fsinfo.ReadFile(filepath.Join(own, "info", "alternates"), maxPointer)
	for line := range strings.Lines(string(alternates)) {
		if dir := resolve(own, strings.TrimSpace(line)); dir != "" {
			s.dirs = append(s.dirs, dir)
		}
	}
	for _, dir := range s.dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, "pack"))
		for _, e := range entries {
			if name, isIndex := strings.CutSuffix(e.Name(), ".idx"); isIndex {
				s.packs = append(s.packs, filepath.Join(dir, "pack", name))
			}
		}
	}
	return s
}

// blobID returns the id that a file with this content has, or would have.
func (s *objectStore) blobID(content []byte) objectID {
	sum := sha1.New()
	if s.idBytes == sha256.Size {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return objectID(sum.Sum(nil))
}

// parseID returns "" for anything but a whole id in hexadecimal.
func (s *objectStore) parseID(text string) objectID {
	id, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(id) != s.idBytes {
		return ""
	}
	return objectID(id)
}

// locate returns the file that holds an object, and its offset if that is a pack.
func (s *objectStore) locate(id objectID) (file string, offset int64, found bool) {
	if len(id) != s.idBytes {
		return "", 0, false
	}
	name := hex.EncodeToString([]byte(id))
	for _, dir := range s.dirs {
		if loose := filepath.Join(dir, name[:2], name[2:]); fsinfo.Exists(loose) {
			return loose, 0, true
		}
	}
	for _, pack := range s.packs {
		if offset := findInPack(pack+".idx", id); offset > 0 {
			return pack + ".pack", offset, true
		}
	}
	return "", 0, false
}

// findInPack searches a pack's index of version 2, and returns the object's offset or 0.
func findInPack(index string, id objectID) int64 {
	file, err := fsinfo.Open(index)
	if err != nil {
		return 0
	}
	defer file.Close()
	read := func(at int64, n int) []byte {
		data := make([]byte, n)
		_, _ = file.ReadAt(data, at) // past the end there are zeros, which match nothing
		return data
	}
	// The header and 256 running counts are followed by tables of ids, checksums, offsets and large offsets.
	const ids = 8 + 256*4
	size := int64(len(id))
	count := int64(binary.BigEndian.Uint32(read(ids-4, 4)))
	position, found := sort.Find(int(count), func(i int) int {
		return bytes.Compare([]byte(id), read(ids+int64(i)*size, len(id)))
	})
	if !found {
		return 0
	}
	offsets := ids + count*(size+4)
	offset := binary.BigEndian.Uint32(read(offsets+int64(position)*4, 4))
	const large = 1 << 31
	if offset < large {
		return int64(offset)
	}
	return int64(binary.BigEndian.Uint64(read(offsets+count*4+int64(offset-large)*8, 8)))
}

// read returns an object's content.
func (s *objectStore) read(id objectID) ([]byte, error) {
	name, offset, found := s.locate(id)
	if !found {
		return nil, errNoObject
	}
	file, err := fsinfo.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if offset > 0 {
		return s.unpack(file, offset, 0)
	}
	whole, err := inflate(file, 0)
	_, content, _ := bytes.Cut(whole, []byte{0})
	return content, err
}

// unpack reads the entry at an offset. The base of a delta is in the same pack.
func (s *objectStore) unpack(pack *os.File, offset int64, depth int) ([]byte, error) {
	if depth > maxDeltas {
		return nil, errNoObject
	}
	header := make([]byte, 64)
	if _, err := pack.ReadAt(header, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, errNoObject
	}
	c := &cursor{rest: header}
	kind := header[0] >> 4 & 7
	c.skipSize()
	var baseOffset int64
	switch kind {
	case offsetDelta:
		baseOffset = offset - int64(c.offset())
	case idDelta:
		baseOffset = findInPack(strings.TrimSuffix(pack.Name(), ".pack")+".idx", objectID(c.take(s.idBytes)))
	}
	data := offset + int64(len(header)-len(c.rest))
	if kind != offsetDelta && kind != idDelta {
		return inflate(pack, data)
	}
	base, err := s.unpack(pack, baseOffset, depth+1)
	if err != nil {
		return nil, err
	}
	delta, err := inflate(pack, data)
	if err != nil {
		return nil, err
	}
	return applyDelta(base, delta)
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

func inflate(file *os.File, offset int64) ([]byte, error) {
	reader, err := zlib.NewReader(io.NewSectionReader(file, offset, 2*maxObject))
	if err != nil {
		return nil, errNoObject
	}
	content, err := io.ReadAll(io.LimitReader(reader, maxObject+1))
	if err != nil || len(content) > maxObject {
		return nil, errNoObject
	}
	return content, nil
}
