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

// maxHiddenFile bounds a hidden file whose content is looked for among git's objects.
const maxHiddenFile = 1 << 20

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
	work.findStashed(versions)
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
		file, _ := filepath.Rel(r.CommonDir, filepath.Join(r.GitDir, "index")) // the one lies in the other
		h.view.Files[filepath.ToSlash(file)] = string(content)
	}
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
		if !skipped[file] && !fsinfo.Exists(filepath.Join(r.Root, file)) {
			skipped[file] = true
		}
	}
	return skipped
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
		return // findStashed names it
	case h.inHistory[id]:
		place = InCommit
	}
	h.view.Copies = append(h.view.Copies, Copy{Path: file, Place: place})
}

func (h *hider) findStashed(versions []version) {
	if len(versions) == 0 {
		return
	}
	stashed := h.WorkTrees[0].stashed(h.store, h.paths)
	for _, v := range versions {
		if stashed[v.Blob] && !h.visible[v.Blob] {
			h.view.Copies = append(h.view.Copies, Copy{Path: v.Path, Place: InStash})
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
