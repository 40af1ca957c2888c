package repo

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const (
	maxRefs = 256 << 20
	// maxLFSPointer is the size from which Git LFS takes a file for content.
	maxLFSPointer = 1024
	treeMode      = 0o40000
	// fileMode is that of a regular file, without its permissions.
	fileMode = 0o100000
)

// Commits says what the last commit holds, in whichever repository or submodule a file lies.
// It reads each repository's HEAD once. The zero value is ready, and is not safe for concurrent use.
type Commits struct {
	// heads holds the repository of each directory that was asked about, or nil if it has none.
	heads map[string]*head
}

// A head is the commit that one repository has checked out.
type head struct {
	Repo
	store *objectStore
	// trees holds the entries of the directories that were read, by name.
	trees map[string]map[string]entry
}

func (c *Commits) headOf(dir string) *head {
	if h, known := c.heads[dir]; known {
		return h
	}
	var h *head
	repository, found := At(dir)
	switch {
	case found && repository.GitDir != "":
		h = newHead(repository)
	case !found && dir != filepath.Dir(dir):
		h = c.headOf(filepath.Dir(dir))
	}
	if c.heads == nil {
		c.heads = map[string]*head{}
	}
	c.heads[dir] = h
	return h
}

func newHead(r Repo) *head {
	store := r.objects()
	return headAt(r, store, store.parseID(r.Head()))
}

func headAt(r Repo, store *objectStore, commit objectID) *head {
	top, _ := store.readCommit(commit)
	return &head{Repo: r, store: store, trees: map[string]map[string]entry{".": store.readTree(top)}}
}

// entry returns the zero value unless the commit has a file at a slash-separated path.
func (h *head) entry(file string) entry {
	if e := h.tree(path.Dir(file))[path.Base(file)]; e.mode != treeMode {
		return e
	}
	return entry{}
}

// HeadFile returns what HEAD says: "ref: " and a branch, or the id of a commit. It is "" if that cannot be read.
func (r Repo) HeadFile() string {
	if r.hasReftable() {
		return readReftable(r.GitDir).refs["HEAD"]
	}
	content, _ := fsinfo.ReadFile(filepath.Join(r.GitDir, "HEAD"), maxPointer)
	return strings.TrimSpace(string(content))
}

// Head returns the id of the commit that is checked out, in hexadecimal, or "" if there is none.
func (r Repo) Head() string {
	ref, symbolic := strings.CutPrefix(r.HeadFile(), "ref: ")
	if !symbolic {
		return ref
	}
	return r.readRef(ref)
}

// readRef returns the id that a ref has, or "".
func (r Repo) readRef(ref string) string {
	if r.hasReftable() {
		return readReftable(r.CommonDir).refs[ref]
	}
	if !filepath.IsLocal(ref) {
		return ""
	}
	if loose, err := fsinfo.ReadFile(filepath.Join(r.CommonDir, ref), maxPointer); err == nil {
		return strings.TrimSpace(string(loose))
	}
	packed, _ := fsinfo.ReadFile(filepath.Join(r.CommonDir, "packed-refs"), maxRefs)
	before, _, found := bytes.Cut(packed, []byte(" "+ref+"\n"))
	if !found {
		return ""
	}
	return string(before[bytes.LastIndexByte(before, '\n')+1:])
}

// readCommit returns nothing for a commit that cannot be read.
func (s *objectStore) readCommit(id objectID) (tree objectID, parents []objectID) {
	content, _ := s.read(id)
	return s.parseCommit(content)
}

func (s *objectStore) parseCommit(content []byte) (tree objectID, parents []objectID) {
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "tree":
			tree = s.parseID(value)
		case "parent":
			parents = append(parents, s.parseID(value))
		default:
			return tree, parents
		}
	}
	return tree, parents
}

// readTree returns nothing for a tree that cannot be read.
func (s *objectStore) readTree(id objectID) map[string]entry {
	content, _ := s.read(id)
	entries, _ := s.parseTree(content)
	return entries
}

func (s *objectStore) parseTree(content []byte) (entries map[string]entry, isWhole bool) {
	entries = map[string]entry{}
	c := &cursor{rest: content}
	for len(c.rest) > 0 {
		mode, _ := strconv.ParseUint(string(c.until(' ')), 8, 32)
		name := string(c.until(0))
		entries[name] = entry{path: name, mode: uint32(mode), id: objectID(c.take(s.idBytes))}
	}
	return entries, !c.failed
}

func (h *head) tree(dir string) map[string]entry {
	entries, known := h.trees[dir]
	if known || dir == "/" { // only a damaged tree or index has a path from the root
		return entries
	}
	if e := h.tree(path.Dir(dir))[path.Base(dir)]; e.mode == treeMode {
		entries = h.store.readTree(e.id)
	}
	h.trees[dir] = entries
	return entries
}

// find returns a file's repository, or nil, and the id that the commit has at its path, or "".
func (c *Commits) find(file string) (*head, objectID) {
	h := c.headOf(filepath.Dir(file))
	if h == nil {
		return nil, ""
	}
	relative, _ := filepath.Rel(h.Root, file) // both are absolute
	return h, h.entry(filepath.ToSlash(relative)).id
}

// InRepository reports whether an absolute path lies in a repository.
func (c *Commits) InRepository(file string) bool { return c.headOf(filepath.Dir(file)) != nil }

// Has reports whether the commit has a file at an absolute path.
func (c *Commits) Has(file string) bool {
	_, id := c.find(file)
	return id != ""
}

// Content returns the committed version of a file, which is empty if there is none or it cannot be read.
func (c *Commits) Content(file string) []byte {
	h, id := c.find(file)
	if id == "" {
		return nil
	}
	content, _ := h.store.read(id)
	return content
}

// Holds reports whether the commit has this content at a path: as it is, with other line endings, or in Git LFS.
func (c *Commits) Holds(file string, content []byte) bool {
	h, id := c.find(file)
	if id == "" {
		return false
	}
	if id == h.store.blobID(content) || id == h.store.blobID(withoutCR(content)) {
		return true
	}
	committed := c.Content(file)
	if !IsLFSPointer(committed) {
		return false
	}
	return bytes.Contains(committed, fmt.Appendf(nil, "oid sha256:%x\n", sha256.Sum256(content)))
}

func withoutCR(content []byte) []byte { return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) }

// IsLFSPointer reports whether content is what Git LFS commits in place of a file.
func IsLFSPointer(content []byte) bool {
	return len(content) < maxLFSPointer && bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/"))
}

// stashed returns the blobs that the repository's stashes have at the given paths.
func (r Repo) stashed(store *objectStore, paths []string) map[objectID]bool {
	blobs := map[objectID]bool{}
	for _, stash := range r.stashes() {
		id := store.parseID(stash)
		_, parents := store.readCommit(id)
		if len(parents) == 0 {
			continue
		}
		// A stash's first parent is the commit that it was made on. The others hold the index and the untracked files.
		base := headAt(r, store, parents[0])
		for _, commit := range append(parents[1:], id) {
			h := headAt(r, store, commit)
			for _, file := range paths {
				if blob := h.entry(file).id; blob != base.entry(file).id {
					blobs[blob] = true
				}
			}
		}
	}
	return blobs
}

// stashes returns the ids of the stashes' commits, in hexadecimal.
func (r Repo) stashes() (ids []string) {
	if r.CommonDir == "" {
		return nil
	}
	if r.hasReftable() {
		return readStashLog(r.CommonDir)
	}
	log, _ := fsinfo.ReadFile(filepath.Join(r.CommonDir, "logs", "refs", "stash"), maxPointer)
	for line := range strings.Lines(string(log)) {
		_, rest, _ := strings.Cut(line, " ")
		id, _, _ := strings.Cut(rest, " ")
		ids = append(ids, id)
	}
	return ids
}
