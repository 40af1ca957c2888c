package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const (
	// maxObject bounds an object that is read. No larger file is reviewed.
	maxObject = 65 << 20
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
	dirs := []string{own}
	for _, alternate := range alternatesOf(own, 1) {
		dirs = append(dirs, alternate.Dir)
	}
	return storeOf(dirs, r.idBytes())
}

func storeOf(dirs []string, idBytes int) *objectStore {
	s := &objectStore{dirs: dirs, idBytes: idBytes}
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
		return s.unpack(pack, offset)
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
