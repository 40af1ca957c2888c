package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

const (
	// reportEvery is how many commits a walk reads between two reports of its progress.
	reportEvery = 20_000
	// maxNewEntries bounds the files that one commit adds. A few trees that repeat each other can stand for billions.
	maxNewEntries = 5_000_000
	// remembered is how long the memory of a history is kept after its last new commit.
	remembered = 90 * 24 * time.Hour
)

// A version is one content that a path had.
type version struct {
	Path string
	Blob objectID
}

// A memory is what earlier walks through a history have found. In its file it is followed by the commits that they read,
// which are many, and are decoded only if there is something new to read.
type memory struct {
	// Tips sums up where the walks started.
	Tips     [sha256.Size]byte
	Versions []version
	// Missing is set if an object could not be read, as in a shallow clone. It sums up what a fetch of that object changes.
	Missing string
}

// A Search asks for all versions of some paths in a repository's history.
type Search struct {
	// Picks is given slash-separated paths from the repository's root.
	Picks func(file string) bool
	// Memory is a file in which to keep the result, in a directory of such files. It must be another whenever Picks is.
	Memory string
	// Progress is told of a long walk.
	Progress func(line string)
}

// versions reads only the commits that no earlier search has.
func (r Repo) versions(ctx context.Context, store *objectStore, tips []objectID, search Search) ([]version, error) {
	digest := sha256.Sum256(fmt.Append(nil, tips))
	fetched := fmt.Sprint(store.packs, stampOf(filepath.Join(r.CommonDir, "shallow")))
	var known memory
	var walked []uint64
	if file, err := os.Open(search.Memory); err == nil {
		defer file.Close()
		decoder := gob.NewDecoder(file)
		isValid := decoder.Decode(&known) == nil && (known.Missing == "" || known.Missing == fetched)
		if isValid && known.Tips == digest {
			return known.Versions, nil
		}
		if !isValid || decoder.Decode(&walked) != nil {
			known = memory{}
			walked = nil
		}
	}
	w := newWalk(store, search, known.Versions, walked)
	defer w.store.walk.close()
	if err := w.run(ctx, tips, r.Root); err != nil {
		return nil, err
	}
	known.Tips = digest
	known.Versions = w.versions
	if w.missing {
		known.Missing = fetched
	}
	for commit := range w.commits {
		walked = append(walked, commit)
	}
	slices.Sort(walked)
	known.save(search.Memory, walked)
	return known.Versions, nil
}

// save also removes the old memories beside it. If it fails, the next search only walks again.
func (m memory) save(file string, walked []uint64) {
	var encoded bytes.Buffer
	encoder := gob.NewEncoder(&encoded)
	if file == "" || encoder.Encode(m) != nil || encoder.Encode(walked) != nil {
		return
	}
	others, _ := os.ReadDir(filepath.Dir(file))
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > remembered {
			_ = os.Remove(filepath.Join(filepath.Dir(file), other.Name()))
		}
	}
	_ = atomicwriter.WriteFile(file, encoded.Bytes(), 0o600)
}

// A walk is one search through the commits that are new.
type walk struct {
	Search
	store *objectStore
	// earlier has the commits of earlier walks, sorted, and commits those of this one. Each is the start of its id.
	earlier []uint64
	commits map[uint64]bool

	versions []version
	found    map[version]bool
	picked   map[string]bool
	missing  bool
	// entries counts those that the present commit has added, and failure ends the walk.
	entries, maxEntries int
	failure             error

	// lastTrees holds the last version of each directory that was read, and trees a hash of each path and version.
	lastTrees map[string][]byte
	trees     map[uint64]bool
	seed      maphash.Seed
}

func newWalk(store *objectStore, search Search, known []version, earlier []uint64) *walk {
	cached := *store
	cached.walk = newWalkCache()
	w := &walk{
		Search:     search,
		store:      &cached,
		earlier:    earlier,
		commits:    map[uint64]bool{},
		versions:   known,
		found:      map[version]bool{},
		picked:     map[string]bool{},
		lastTrees:  map[string][]byte{},
		trees:      map[uint64]bool{},
		maxEntries: maxNewEntries,
		seed:       maphash.MakeSeed(),
	}
	for _, v := range known {
		w.found[v] = true
	}
	return w
}

func (w *walk) run(ctx context.Context, tips []objectID, root string) error {
	pending := slices.Clone(tips)
	for len(pending) > 0 && ctx.Err() == nil {
		id := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if len(id) != w.store.idBytes {
			continue
		}
		short := binary.BigEndian.Uint64([]byte(id))
		if _, isKnown := slices.BinarySearch(w.earlier, short); isKnown || w.commits[short] {
			continue
		}
		found, err := w.store.readObject(id)
		if err != nil {
			// A log may name a commit that has been pruned.
			_, isTip := slices.BinarySearch(tips, id)
			w.missing = w.missing || !isTip
			continue
		}
		w.commits[short] = true
		w.entries = 0
		pending = append(pending, w.visit(id, found)...)
		if w.failure != nil {
			return fmt.Errorf("the history of %s cannot be searched for hidden files: %s has %w; "+
				"remove the branch that has it, or work in a shallow clone", root, id, w.failure)
		}
		if len(w.commits)%reportEvery == 0 && w.Progress != nil {
			w.Progress(fmt.Sprintf("Looking for hidden files in the history of %s, once: %d commits", root, len(w.commits)))
		}
	}
	return context.Cause(ctx)
}

// visit returns the commits that an object leads to.
func (w *walk) visit(id objectID, found object) []objectID {
	switch found.kind {
	case commitObject:
		tree, parents := w.store.parseCommit(found.content)
		w.visitTree("", tree)
		return parents
	case treeObject:
		w.visitTree("", id)
	case tagObject:
		firstLine, _, _ := strings.Cut(string(found.content), "\n")
		return []objectID{w.store.parseID(strings.TrimPrefix(firstLine, "object "))}
	}
	return nil
}

// visitTree takes the directory's path with a final slash, or "" for the root.
func (w *walk) visitTree(dir string, id objectID) {
	key := maphash.String(w.seed, dir+string(id))
	if w.trees[key] {
		return
	}
	w.trees[key] = true
	content, err := w.store.read(id)
	if err != nil {
		w.missing = true
		return
	}
	// A commit changes few entries, so most are those at either end that the last version had too.
	sameStart, sameEnd := commonEnds(content, w.lastTrees[dir])
	w.lastTrees[dir] = content
	c := &cursor{rest: content}
	for len(c.rest) > sameEnd && w.failure == nil {
		mode := c.until(' ')
		name := c.until(0)
		child := c.take(w.store.idBytes)
		if !c.failed && len(content)-len(c.rest) > sameStart {
			w.visitEntry(dir+string(name), string(mode), objectID(child))
		}
	}
}

func (w *walk) visitEntry(file, octalMode string, id objectID) {
	w.entries++
	if w.entries > w.maxEntries {
		w.failure = fmt.Errorf("more than %d files", w.maxEntries)
		return
	}
	// No object is checked against its id, so a damaged tree can hold itself.
	if len(file) > maxPath {
		w.failure = errors.New("a path of over 8 KiB")
		return
	}
	mode, _ := strconv.ParseUint(octalMode, 8, 32)
	if mode == treeMode {
		w.visitTree(file+"/", id)
		return
	}
	if !isRegular(uint32(mode)) {
		return
	}
	isPicked, isKnown := w.picked[file]
	if !isKnown {
		isPicked = w.Picks(file)
		w.picked[file] = isPicked
	}
	if v := (version{Path: file, Blob: id}); isPicked && !w.found[v] {
		w.found[v] = true
		w.versions = append(w.versions, v)
	}
}

func isRegular(mode uint32) bool { return mode&^0o7777 == fileMode }

// commonEnds returns how many bytes of a are as in b at the start, and then at the end.
func commonEnds(a, b []byte) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for end < shorter-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	// One byte less makes sure that an entry which counts as the same also starts at the same place in b.
	return start, max(end-1, 0)
}
