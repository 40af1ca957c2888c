package stage

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// A changeFinder turns the difference between two readings of the upper layer into candidates.
type changeFinder struct {
	*overlayView
	// seen is the reading that was last recorded.
	seen    *upperNode
	private privateFiles
	// covered holds the paths at which the layer hides the project.
	covered map[string]bool
	// adopted holds the numbers of the renamed directories whose files have been copied to the upper layer.
	adopted map[uint64]bool
}

// A search is one run of a changeFinder.
type search struct {
	*changeFinder
	link  *link.Link
	found map[wire.Path]bool
	// dirs holds the changed directories that are for review, and privateDirs the new ones that are not.
	dirs, privateDirs map[wire.Path]*upperNode
	arrived           []wire.Entry
}

func (o *overlayView) find(ctx context.Context, l *link.Link) (findings, error) {
	if o.upper.err != nil {
		return findings{}, fmt.Errorf("read the overlay: %w", o.upper.err)
	}
	s := &search{link: l, found: map[wire.Path]bool{}, dirs: map[wire.Path]*upperNode{}, privateDirs: map[wire.Path]*upperNode{}}
	var forgotten []wire.Path
	if !o.recorded {
		o.finder = &changeFinder{overlayView: o, covered: map[string]bool{}, adopted: map[uint64]bool{}}
		for _, file := range o.legacy {
			o.finder.covered[string(file)] = true
		}
		for _, f := range o.recorder.Under(".") {
			switch {
			case f.Private:
				forgotten = append(forgotten, f.Path) // a copy had recorded it, and now the upper layer has it
			case o.origin == nil:
				// Format 1 left renamed files in the project, from where the user may have taken them since.
			case !f.InProject && !f.Blocked:
				s.found[f.Path] = true
			}
		}
	}
	s.changeFinder = o.finder
	s.compare(".", "", o.upper.top, s.seen)
	if err := s.examineDirs(ctx); err != nil {
		return findings{}, err
	}
	s.seen = o.upper.top
	result := findings{private: &s.private, arrivals: func() ([]wire.Entry, error) { return s.arrivals(ctx) }}
	result.forgotten = slices.DeleteFunc(forgotten, func(file wire.Path) bool { return s.found[file] })
	for _, file := range slices.Sorted(maps.Keys(s.found)) {
		result.candidates = append(result.candidates, candidate{path: file})
	}
	return result, nil
}

// compare goes through what differs in a directory. Root is the private path that it lies in, or "".
func (s *search) compare(dir, root string, now, before *upperNode) {
	if before.isDir() {
		for name, old := range before.children {
			if node := now.child(name); node == nil || node.isDir() != old.isDir() || node.isDir() && node.inode != old.inode {
				s.replaced(path.Join(dir, name), node, old)
				delete(before.children, name)
			}
		}
	}
	for name, node := range now.children {
		if old := before.child(name); !node.same(old) {
			s.changed(path.Join(dir, name), root, node, old)
		}
	}
}

func (s *search) changed(file, root string, node, old *upperNode) {
	if root == "" && s.class.private(file, node.isDir()) {
		root = file
	}
	fresh := node.changed.After(s.since) // else an earlier container made it
	switch {
	case node.isDir():
		if root == "" {
			s.dirs[wire.Path(file)] = node
		} else if old == nil && fresh {
			s.privateDirs[wire.Path(file)] = node
		}
		s.compare(file, root, node, old)
	case root == "":
		s.found[wire.Path(file)] = true
		s.cover(file)
	default:
		s.private.add(root, file, node.size)
		if fresh {
			s.arrived = append(s.arrived, wire.Entry{Path: wire.Path(file), Size: node.size})
		}
	}
}

// replaced deals with a node that has gone, or has made way for one of another kind.
func (s *search) replaced(file string, node, old *upperNode) {
	for _, below := range old.files(file) {
		if root := s.class.rootOf(below); root != "" {
			s.private.remove(root, below)
		}
	}
	switch {
	case s.class.private(file, old.isDir()):
	case node == nil && !old.isDir():
		s.found[wire.Path(file)] = true
	default:
		for _, f := range s.recorder.Under(file) {
			s.found[f.Path] = true
		}
	}
}

// examineDirs finds the directories that no longer lie over their namesakes in the project.
func (s *search) examineDirs(ctx context.Context) error {
	entries, err := s.survey(ctx, s.link, wire.Survey{Paths: slices.Sorted(maps.Keys(s.dirs))})
	if err != nil {
		return err
	}
	var renamed []wire.Path
	for _, entry := range entries {
		node := s.dirs[entry.Path]
		if node == nil || s.inPlace(entry, node) {
			continue
		}
		if showsLower(entry, node) && !s.adopted[entry.Inode] && !slices.Contains(s.legacy, entry.Path) {
			s.adopted[entry.Inode] = true
			renamed = append(renamed, entry.Path)
		}
		s.cover(string(entry.Path))
	}
	return s.adopt(ctx, renamed)
}

// showsLower reports whether a directory of the view has one of the project's under it: then it has that one's number.
func showsLower(entry wire.Entry, upper *upperNode) bool {
	return entry.Type == wire.Directory && entry.Inode != upper.inode
}

// inPlace reports whether a directory was neither made, remade nor renamed.
func (s *search) inPlace(entry wire.Entry, upper *upperNode) bool {
	const layerBits = 0xf << 60
	if !showsLower(entry, upper) {
		return false
	}
	dir := string(entry.Path)
	inode := entry.Inode &^ layerBits
	for _, lower := range []string{s.dir("masks"), s.tree.Dir} {
		if info, err := os.Lstat(filepath.Join(lower, dir)); err == nil && info.IsDir() && fsinfo.Inode(info) == inode {
			return true
		}
	}
	return s.origin != nil && s.origin.Inode(dir) == inode
}

// adopt adds the files of renamed directories, and has the overlay copy them up. Until then they are still the
// project's, and would vanish from the view when the user switches to a branch without them.
func (s *search) adopt(ctx context.Context, dirs []wire.Path) error {
	entries, err := s.below(ctx, dirs, func(entry wire.Entry) bool {
		if s.class.private(string(entry.Path), entry.Type == wire.Directory) {
			return false
		}
		if entry.Type == wire.Directory {
			s.adopted[entry.Inode] = true
		}
		return true
	})
	if err != nil {
		return err
	}
	var small []wire.Path
	for _, entry := range entries {
		if entry.Size <= changes.MaxFile && !s.found[entry.Path] {
			small = append(small, entry.Path)
		}
		s.found[entry.Path] = true
	}
	_, err = s.survey(ctx, s.link, wire.Survey{Paths: small, CopyUp: true})
	return err
}

// below returns the files that the container sees under directories, as far as follow accepts them and their parents.
func (s *search) below(ctx context.Context, dirs []wire.Path, follow func(wire.Entry) bool) (files []wire.Entry, _ error) {
	for len(dirs) > 0 {
		entries, err := s.survey(ctx, s.link, wire.Survey{Paths: dirs, Children: true})
		if err != nil {
			return nil, err
		}
		dirs = nil
		for _, entry := range entries {
			switch {
			case !follow(entry):
			case entry.Type == wire.Directory:
				dirs = append(dirs, entry.Path)
			default:
				files = append(files, entry)
			}
		}
		if len(files)+len(dirs) > changes.MaxFiles {
			return nil, changes.ErrTooManyFiles
		}
	}
	return files, nil
}

// arrivals adds, to the private files that have changed, those of a directory that was moved among them.
func (s *search) arrivals(ctx context.Context) ([]wire.Entry, error) {
	entries, err := s.survey(ctx, s.link, wire.Survey{Paths: slices.Sorted(maps.Keys(s.privateDirs))})
	if err != nil {
		return nil, err
	}
	var moved []wire.Path
	for _, entry := range entries {
		if node := s.privateDirs[entry.Path]; node != nil && showsLower(entry, node) && !s.inPlace(entry, node) {
			moved = append(moved, entry.Path)
		}
	}
	files, err := s.below(ctx, moved, func(wire.Entry) bool { return true })
	return append(files, s.arrived...), err
}

// cover notes that the layer hides the project at a path, and adds the files that it thereby deletes.
// It does that once: a file that the user puts there later is not one that the delegate deleted.
func (s *search) cover(file string) {
	if info, err := os.Lstat(filepath.Join(s.tree.Dir, file)); err == nil {
		s.deletes(file, info.IsDir())
	}
	s.covered[file] = true
}

func (s *search) deletes(file string, isDir bool) {
	switch {
	case within(s.covered, file), s.tree.Hides(wire.Path(file)), s.class.private(file, isDir):
	case isDir:
		entries, _ := os.ReadDir(filepath.Join(s.tree.Dir, file)) // what cannot be listed is masked
		for _, entry := range entries {
			s.deletes(path.Join(file, entry.Name()), entry.IsDir())
		}
	case s.origin == nil || s.origin.HasFile(file):
		s.found[wire.Path(file)] = true
	}
}
