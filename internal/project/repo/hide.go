package repo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const (
	// maxHiddenFile bounds a hidden file whose content is looked for among git's objects.
	maxHiddenFile = 1 << 20
	// maxShown bounds the bytes of all versions that are shown. Any further ones get the stub.
	maxShown = 256 << 10
)

// Hiding says what git must not show of one repository.
//
// Git prints another object in place of any that has a ref under refs/replace. So each version of a hidden path gets
// such a ref to a stub, and the index tells git not to look at those paths. None of that is written to the repository:
// it is a few files that a sandbox sees in place of the repository's own.
type Hiding struct {
	Search
	// WorkTrees share one git directory. Paths in history are judged as those of the first.
	WorkTrees []Repo
	// Hidden lists the files and directories that the sandbox does not have, by their absolute paths.
	Hidden []string
	// Stub is the text to print.
	Stub string
}

// View is what a sandbox gets of a repository. The zero value is the repository as it is.
type View struct {
	// Files holds the content of each file that differs, by its slash-separated path in the common git directory.
	Files map[string]string
	// Replaced holds a path of each object that has a stub, by the object's id.
	Replaced map[string]string
	// Copies lists the hidden files of which git has a copy that the last commit does not explain.
	Copies []Copy
	// Shown holds the other committed versions of the visible files that have a secret's name, such as .env.test.
	// With stubs those could not be merged or reverted, so their values must be masked instead.
	Shown []Version
	// Sparse lists the git directories that have a file of patterns by which git checks out no hidden path.
	// It heeds that only with core.sparseCheckout.
	Sparse []string
}

// Version is a content that the file at an absolute path has had.
type Version struct {
	File    string
	Content []byte
}

// Copy is a hidden file that git has.
type Copy struct {
	Path  string
	Place Place
}

// Place is where git has a copy, which decides how to remove that.
type Place int

// The places.
const (
	InStash Place = iota
	InIndex
	InCommit
	// Loose is for an object that nothing refers to.
	Loose
)

// Stamp differs whenever the view may, for the same hidden paths. It takes far less time than that.
func (h Hiding) Stamp() string {
	first := h.WorkTrees[0]
	sum := sha256.New()
	fmt.Fprint(sum, first.tips(&objectStore{idBytes: first.idBytes()}), first.RefsStamp())
	for _, r := range h.WorkTrees {
		fmt.Fprint(sum, r.HeadFile(), r.Head(), stampOf(filepath.Join(r.GitDir, "index")))
	}
	return string(sum.Sum(nil))
}

// RefsStamp differs once the file of refs has changed that a view has its own version of.
func (r Repo) RefsStamp() string {
	return stampOf(filepath.Join(r.CommonDir, "packed-refs")) + stampOf(tableList(r.CommonDir))
}

func stampOf(file string) string {
	info, err := os.Lstat(file)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), fsinfo.Changed(info).UnixNano(), fsinfo.Inode(info))
}

// A hider works out one view.
type hider struct {
	Hiding
	store *objectStore
	view  View
	// blobs holds a path of each object to replace, and visible the objects that a file in the sandbox has too.
	blobs   map[objectID]string
	visible map[objectID]bool
	// inHistory holds the objects that a commit or a stash has at a hidden path, and paths those paths.
	inHistory map[objectID]bool
	paths     []string
	// skipped holds the paths that any work tree hides or lacks.
	skipped map[string]bool
}

// View returns the files that hide it.
func (h Hiding) View(ctx context.Context) (View, error) {
	first := h.WorkTrees[0]
	store := first.objects()
	versions, err := first.versions(ctx, store, first.tips(store), h.Search)
	if err != nil {
		return View{}, err
	}
	work := &hider{Hiding: h, store: store, blobs: map[objectID]string{}, visible: map[objectID]bool{}}
	work.view = View{Files: map[string]string{}, Replaced: map[string]string{}}
	work.inHistory = map[objectID]bool{}
	work.skipped = map[string]bool{}
	for _, v := range versions {
		work.blobs[v.Blob] = v.Path
		work.inHistory[v.Blob] = true
		work.paths = append(work.paths, v.Path)
	}
	slices.Sort(work.paths)
	work.paths = slices.Compact(work.paths)
	for _, r := range h.WorkTrees {
		work.hideIn(r)
	}
	work.sortVersions(versions)
	return work.finish()
}

// hideIn adds what one work tree has in its index and among its hidden files.
func (h *hider) hideIn(r Repo) {
	hidden := map[string]bool{}
	for _, file := range h.Hidden {
		if relative, err := filepath.Rel(r.Root, file); err == nil && filepath.IsLocal(relative) {
			hidden[filepath.ToSlash(relative)] = true
		}
	}
	if len(hidden) == 0 && len(h.paths) == 0 {
		return
	}
	index, err := r.Index()
	if err != nil {
		index = &Index{} // git cannot read it either
	}
	last := headAt(r, h.store, h.store.parseID(r.Head()))
	skipped := h.skippedPaths(r, index, hidden)
	maps.Copy(h.skipped, skipped)
	h.keepOutOfCheckouts(r, index, skipped)
	committed := map[string]entry{}
	for file := range skipped {
		committed[file] = last.entry(file)
	}
	for _, e := range index.entries {
		if skipped[e.path] && isRegular(e.mode) {
			h.blobs[e.id] = e.path
		}
	}
	stored := h.storedFiles(r, hidden)
	for _, e := range index.entries {
		if _, isReplaced := h.blobs[e.id]; isReplaced && !skipped[e.path] {
			h.visible[e.id] = true
		}
	}
	for file, id := range stored {
		if !h.visible[id] && committed[file].id != id {
			h.noteCopy(file, id, index)
		}
	}
	if content := index.skipping(committed, h.store.idBytes); err == nil && content != nil {
		h.view.Files[r.inCommonDir("index")] = string(content)
	}
}

// inCommonDir returns the path from the common git directory to a file in the work tree's own.
func (r Repo) inCommonDir(name string) string {
	file, _ := filepath.Rel(r.CommonDir, filepath.Join(r.GitDir, name)) // the one lies in the other
	return filepath.ToSlash(file)
}

// skippedPaths returns the paths that git must not look at. One with a secret's name is not among them
// while the sandbox has it, as it has a test's key that is committed.
func (h *hider) skippedPaths(r Repo, index *Index, hidden map[string]bool) map[string]bool {
	skipped := map[string]bool{}
	for file := range hidden {
		for _, e := range index.below(file) {
			skipped[e.path] = true
		}
	}
	for _, file := range h.paths {
		for above := file; above != "." && above != "/" && !skipped[file]; above = path.Dir(above) {
			if hidden[above] {
				skipped[file] = true
			}
		}
		if !skipped[file] && !isThere(filepath.Join(r.Root, file)) {
			skipped[file] = true
		}
	}
	return skipped
}

// isThere is false for a file that only a link leads to, which the sandbox may not have.
func isThere(file string) bool {
	actual, err := filepath.EvalSymlinks(file)
	return err == nil && actual == file
}

// storedFiles returns the hidden files whose present content git has, and has that replaced too.
func (h *hider) storedFiles(r Repo, hidden map[string]bool) map[string]objectID {
	stored := map[string]objectID{}
	for file := range hidden {
		content, err := fsinfo.ReadFile(filepath.Join(r.Root, file), maxHiddenFile)
		if err != nil || len(content) == 0 {
			continue
		}
		for _, id := range []objectID{h.store.blobID(content), h.store.blobID(withoutCR(content))} {
			if _, _, found := h.store.locate(id); found {
				stored[file] = id
				h.blobs[id] = file
			}
		}
	}
	return stored
}

func (h *hider) noteCopy(file string, id objectID, index *Index) {
	place := Loose
	switch at, isTracked := index.search(file); {
	case isTracked && index.entries[at].id == id:
		place = InIndex
	case h.WorkTrees[0].stashed(h.store, []string{file})[id]:
		return // sortVersions names it
	case h.inHistory[id]:
		place = InCommit
	}
	h.view.Copies = append(h.view.Copies, Copy{Path: file, Place: place})
}

// sortVersions finds the versions that are in a stash, and those that can be shown.
func (h *hider) sortVersions(versions []version) {
	if len(versions) == 0 {
		return
	}
	first := h.WorkTrees[0]
	stashed := first.stashed(h.store, h.paths)
	// An object may also be at a path that is hidden.
	mustHide := maps.Clone(stashed)
	for _, v := range versions {
		mustHide[v.Blob] = mustHide[v.Blob] || h.skipped[v.Path]
	}
	room := maxShown
	for _, v := range versions {
		switch {
		case h.visible[v.Blob]:
		case stashed[v.Blob]:
			h.view.Copies = append(h.view.Copies, Copy{Path: v.Path, Place: InStash})
		case !mustHide[v.Blob] && !h.skipped[h.blobs[v.Blob]] && room > 0:
			content, err := h.store.read(v.Blob)
			room -= len(content)
			if err == nil && room > 0 {
				h.visible[v.Blob] = true
				h.view.Shown = append(h.view.Shown, Version{File: filepath.Join(first.Root, v.Path), Content: content})
			}
		}
	}
}

func (h *hider) finish() (View, error) {
	slices.SortFunc(h.view.Copies, func(a, b Copy) int { return cmp.Or(int(a.Place-b.Place), cmp.Compare(a.Path, b.Path)) })
	h.view.Copies = slices.Compact(h.view.Copies)
	stub := h.store.blobID([]byte(h.Stub))
	maps.DeleteFunc(h.blobs, func(id objectID, _ string) bool {
		return h.visible[id] || id == stub || id == h.store.blobID(nil)
	})
	if len(h.blobs) == 0 {
		return h.view, nil
	}
	for id, file := range h.blobs {
		h.view.Replaced[id.String()] = file
	}
	maps.Copy(h.view.Files, packOf(h.Stub, stub))
	refs, err := h.WorkTrees[0].withReplacements(slices.Sorted(maps.Keys(h.blobs)), stub)
	maps.Copy(h.view.Files, refs)
	return h.view, err
}
