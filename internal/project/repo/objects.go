package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"sync"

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

func (id objectID) String() string { return hex.EncodeToString([]byte(id)) }

// The kinds of object, as a pack numbers them.
const (
	commitObject = 1
	treeObject   = 2
	blobObject   = 3
	tagObject    = 4
)

var objectKinds = map[string]byte{"commit": commitObject, "tree": treeObject, "blob": blobObject, "tag": tagObject}

// An object is what an id names.
type object struct {
	kind    byte
	content []byte
}

// An objectStore reads a repository's objects, loose or packed. It keeps no file open, unless it has a walk.
type objectStore struct {
	dirs []string
	// packs holds the path of each pack, without its extension.
	packs   []string
	idBytes int
	walk    *walkCache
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

// newHash returns the hash function of a repository whose ids have that length.
func newHash(idBytes int) hash.Hash {
	if idBytes == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// blobID returns the id that a file with this content has, or would have.
func (s *objectStore) blobID(content []byte) objectID {
	sum := newHash(s.idBytes)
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
	for _, pack := range s.packs {
		if offset := s.findInPack(pack+".idx", id); offset > 0 {
			return pack + ".pack", offset, true
		}
	}
	name := id.String()
	for _, dir := range s.dirs {
		if loose := filepath.Join(dir, name[:2], name[2:]); fsinfo.Exists(loose) {
			return loose, 0, true
		}
	}
	return "", 0, false
}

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

// read returns an object's content.
func (s *objectStore) read(id objectID) ([]byte, error) {
	found, err := s.readObject(id)
	return found.content, err
}

func (s *objectStore) readObject(id objectID) (object, error) {
	name, offset, found := s.locate(id)
	if !found {
		return object{}, errNoObject
	}
	if offset > 0 {
		pack, release, err := s.walk.open(name)
		if err != nil {
			return object{}, err
		}
		defer release()
		return s.unpack(pack, offset, 0)
	}
	file, err := fsinfo.Open(name)
	if err != nil {
		return object{}, err
	}
	defer file.Close()
	whole, err := inflate(file, 0)
	header, content, _ := bytes.Cut(whole, []byte{0})
	kind, _, _ := strings.Cut(string(header), " ")
	return object{kind: objectKinds[kind], content: content}, err
}

// unpack reads the entry at an offset. The base of a delta is in the same pack.
func (s *objectStore) unpack(pack *os.File, offset int64, depth int) (found object, err error) {
	if depth > maxDeltas {
		return object{}, errNoObject
	}
	if known, isKnown := s.walk.recall(pack, offset); isKnown {
		return known, nil
	}
	header := make([]byte, 64)
	if _, err := pack.ReadAt(header, offset); err != nil && !errors.Is(err, io.EOF) {
		return object{}, errNoObject
	}
	c := &cursor{rest: header}
	kind := header[0] >> 4 & 7
	c.skipSize()
	var baseOffset int64
	switch kind {
	case offsetDelta:
		baseOffset = offset - int64(c.offset())
	case idDelta:
		baseOffset = s.findInPack(strings.TrimSuffix(pack.Name(), ".pack")+".idx", objectID(c.take(s.idBytes)))
	}
	found.kind = kind
	found.content, err = inflate(pack, offset+int64(len(header)-len(c.rest)))
	if err == nil && (kind == offsetDelta || kind == idDelta) {
		delta := found.content
		found, err = s.unpack(pack, baseOffset, depth+1)
		if err == nil {
			found.content, err = applyDelta(found.content, delta)
		}
	}
	if err != nil {
		return object{}, err
	}
	s.walk.remember(pack, offset, found)
	return found, nil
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

// An inflater is kept for the next object: making one costs more than reading a small tree.
type inflater struct {
	buffer *bufio.Reader
	zlib   io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{buffer: bufio.NewReaderSize(nil, 1<<10)} }}

func inflate(file *os.File, offset int64) (content []byte, err error) {
	i := inflaters.Get().(*inflater)
	defer inflaters.Put(i)
	i.buffer.Reset(io.NewSectionReader(file, offset, 2*maxObject))
	if i.zlib == nil {
		i.zlib, err = zlib.NewReader(i.buffer)
	} else {
		err = i.zlib.(zlib.Resetter).Reset(i.buffer, nil)
	}
	if err != nil {
		return nil, errNoObject
	}
	content, err = io.ReadAll(io.LimitReader(i.zlib, maxObject+1))
	if err != nil || len(content) > maxObject {
		return nil, errNoObject
	}
	return content, nil
}
