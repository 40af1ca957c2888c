package stage

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// A lastView decides which of the delegate's private files the next view gets. They are never merged, so a
// whole ignored directory, or all of git's data, is dropped once it would hide something newer of the user's.
type lastView struct {
	*stage
	since time.Time
	// gitMoved reports whether the user's branch, commit or index has changed since, or changes were applied.
	gitMoved func() bool
	// droppedCommits is set if git's data was dropped, and had objects of the delegate's.
	droppedCommits bool
}

func (st *stage) lastView(state *changes.State, gitMoved func() bool) *lastView {
	return &lastView{stage: st, since: state.Since, gitMoved: gitMoved}
}

// changed reports whether the user has made, changed or removed a path since the view was made.
func (v *lastView) changed(file string) bool {
	info, err := os.Lstat(filepath.Join(v.tree.Dir, file))
	if err == nil {
		return fsinfo.Changed(info).After(v.since)
	}
	origin := v.lastOrigin()
	return origin != nil && (origin.HasFile(file) || origin.HasDir(file))
}

// holds reports whether the delegate's files at or below root may stay.
func (v *lastView) holds(root string, files []string) bool {
	if v.gitDir || inGit(root) {
		holds := v.gitHolds(root, files)
		hasObjects := slices.ContainsFunc(files, func(file string) bool { return strings.Contains("/"+file, "/objects/") })
		v.droppedCommits = v.droppedCommits || !holds && hasObjects
		return holds
	}
	paths := map[string]bool{root: true}
	for _, file := range files {
		addWithParents(paths, file)
	}
	for file := range paths {
		if v.changed(file) {
			return false
		}
	}
	return true
}

// gitHolds disregards directories, which git's lock files change all the time, and the project's own index,
// which `git status` rewrites. In a nested repository only the times of files tell that the user has gone on.
func (v *lastView) gitHolds(root string, files []string) bool {
	if v.gitMoved() {
		return false
	}
	own := v.gitDir || root == ".git"
	if !own {
		files = append(slices.Clip(files), root+"/HEAD", root+"/index", root+"/logs/HEAD")
	}
	return !slices.ContainsFunc(files, func(file string) bool {
		isOwnIndex := own && path.Base(file) == "index" && !strings.Contains(file, "modules/")
		return !isOwnIndex && !strings.Contains("/"+file, "/objects/") && v.changed(file)
	})
}

// decide adds to carried the roots whose files may stay. The parts of a git directory stay or go together.
func (v *lastView) decide(roots map[string][]string, carried map[string]bool) {
	allHold := true
	for root, files := range roots {
		carried[root] = v.holds(root, files)
		allHold = allHold && carried[root]
	}
	if v.gitDir && !allHold {
		clear(carried)
	}
}

// carryRecorded judges the private files that a copy left in the record, and returns the paths that stay.
func (v *lastView) carryRecorded(state *changes.State) map[string]bool {
	roots := map[string][]string{}
	for _, f := range state.Files {
		if f.Private {
			file := string(f.Path)
			root := v.class.rootOf(file)
			if root == "" {
				root = file // it is no longer ignored
			}
			roots[root] = append(roots[root], file)
		}
	}
	carried := map[string]bool{}
	v.decide(roots, carried)
	return carried
}

// inherit moves what stays from the old upper directory to the new, and adds its paths to carried.
// That is the private files, those that the record could not store, and the empty directories that the delegate made.
func (o *overlayView) inherit(v *lastView, old string, state *changes.State, carried map[string]bool) {
	upper := readUpper(old)
	if upper.err != nil {
		return
	}
	unrecorded := map[string]bool{}
	for _, file := range state.LeftOut {
		unrecorded[strings.TrimSuffix(string(file), "/")] = true
	}
	for _, f := range state.Files {
		if f.Problem != "" && f.Ours.Mode == patch.Absent {
			unrecorded[string(f.Path)] = true
		}
	}
	roots := map[string][]string{}
	var emptyDirs []string
	upper.top.walk(".", func(file string, node *upperNode) (descend bool) {
		if unrecorded[file] || v.class.private(file, node.isDir()) {
			roots[file] = node.files(file)
			return false
		}
		if node.isDir() && len(node.children) == 0 {
			emptyDirs = append(emptyDirs, file)
		}
		return true
	})
	staying := map[string]bool{}
	v.decide(roots, staying)
	for root, stays := range staying {
		if stays && v.hasRoomFor(path.Dir(root)) && o.makeLike(changes.UpperDir, path.Dir(root)) == nil {
			carried[root] = os.Rename(filepath.Join(old, root), filepath.Join(o.dir(changes.UpperDir), root)) == nil
		}
	}
	for _, dir := range emptyDirs {
		if !v.changed(dir) && v.hasRoomFor(dir) {
			_ = o.makeLike(changes.UpperDir, dir) // nothing is in it
		}
	}
}

// hasRoomFor reports whether a directory of the layer would hide no file of the project's.
func (v *lastView) hasRoomFor(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(v.tree.Dir, dir)); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}

// setUpperAside makes room for a new upper directory, and returns where the old one is now.
func (st *stage) setUpperAside() (string, error) {
	old := st.dir("old-" + changes.NewName())
	if !fsinfo.Exists(st.dir(changes.UpperDir)) {
		return old, nil
	}
	return old, os.Rename(st.dir(changes.UpperDir), old)
}

// removeOldUppers also removes those that a crash left. What cannot be removed is never mounted again.
func (st *stage) removeOldUppers() {
	entries, _ := os.ReadDir(st.layer.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "old-") {
			st.set.Host.LogCleanUp("remove an old upper directory", changes.RemoveAll(st.dir(entry.Name())))
		}
	}
}
