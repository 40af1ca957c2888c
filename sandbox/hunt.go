package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

// A hunt turns the upper layer into candidates.
type hunt struct {
	*overlay
	link  *link
	class *classifier
	found map[wire.Path]candidate
	// covered holds the paths at which the layer hides the project, and earlier those of the last record.
	covered, earlier map[string]bool
}

func (o *overlay) touched(ctx context.Context, l *link, state *changes.State, class *classifier) ([]candidate, error) {
	if o.seen = o.upper; o.upper.err != nil {
		return nil, fmt.Errorf("read the overlay: %w", o.upper.err)
	}
	h := &hunt{overlay: o, link: l, class: class, found: map[wire.Path]candidate{}, covered: map[string]bool{}, earlier: map[string]bool{}}
	for _, file := range state.Covered {
		h.earlier[string(file)] = true
	}
	if err := h.merged(ctx, map[string]*upperNode{".": o.upper.top}); err != nil {
		return nil, err
	}
	for _, f := range state.Files {
		if within(h.covered, string(f.Path)) {
			h.add(string(f.Path))
		}
	}
	state.Covered = nil
	for file := range h.covered {
		state.Covered = append(state.Covered, wire.Path(file))
	}
	candidates := make([]candidate, 0, len(h.found))
	for _, c := range h.found {
		candidates = append(candidates, c)
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.path, b.path) })
	return candidates, nil
}

func within(dirs map[string]bool, file string) bool {
	for ; file != "."; file = path.Dir(file) {
		if dirs[file] {
			return true
		}
	}
	return false
}

func (h *hunt) add(file string) {
	h.found[wire.Path(file)] = candidate{path: wire.Path(file), unseen: within(h.earlier, file)}
}

// merged searches directories that still lie over their namesakes in the project, where all that
// differs is in the upper layer. It takes one level at a time, for few calls to the guest.
func (h *hunt) merged(ctx context.Context, level map[string]*upperNode) error {
	var dirs, foreign []wire.Path
	nodes := map[string]*upperNode{}
	for dir, node := range level {
		for name, child := range node.children {
			switch file := path.Join(dir, name); {
			case h.class.private(file, child.children != nil, child.files):
			case child.children != nil:
				dirs, nodes[file] = append(dirs, wire.Path(file)), child
			default:
				h.add(file)
				h.cover(file)
			}
		}
	}
	if len(dirs) == 0 {
		return nil
	}
	entries, err := h.survey(ctx, h.link, wire.Survey{Paths: dirs})
	if err != nil {
		return err
	}
	next := map[string]*upperNode{}
	for _, entry := range entries {
		if file := string(entry.Path); nodes[file] != nil && h.inPlace(entry, nodes[file]) {
			next[file] = nodes[file]
		} else {
			foreign = append(foreign, entry.Path)
			h.cover(file)
		}
	}
	return errors.Join(h.foreign(ctx, foreign), h.merged(ctx, next))
}

// inPlace reports whether a directory was neither made, remade nor renamed: then it has its lower one's number.
func (h *hunt) inPlace(entry wire.Entry, upper *upperNode) bool {
	const layerBits = 0xf << 60
	dir, inode := string(entry.Path), entry.Inode&^layerBits
	if entry.Type != wire.Directory || entry.Inode == upper.inode {
		return false
	}
	for _, lower := range []string{h.dir("masks"), h.tree.dir} {
		if info, err := os.Lstat(filepath.Join(lower, dir)); err == nil && info.IsDir() && fsinfo.Inode(info) == inode {
			return true
		}
	}
	return h.origin != nil && h.origin.Inode(dir) == inode
}

// foreign adds all that the container sees under directories.
func (h *hunt) foreign(ctx context.Context, dirs []wire.Path) error {
	for len(dirs) > 0 {
		entries, err := h.survey(ctx, h.link, wire.Survey{Paths: dirs, Children: true})
		if err != nil {
			return err
		}
		dirs = nil
		for _, entry := range entries {
			switch file := string(entry.Path); {
			case h.class.private(file, entry.Type == wire.Directory, h.upper.filesAt(file)):
			case entry.Type == wire.Directory:
				dirs = append(dirs, entry.Path)
			default:
				h.add(file)
			}
		}
		if len(h.found)+len(dirs) > maxTouched {
			return errTooManyFiles
		}
	}
	return nil
}

// cover notes that the layer hides the project at a path, and adds the files that it thereby deletes.
// It does that once: a file that the user puts there later is not one that the delegate deleted.
func (h *hunt) cover(file string) {
	h.covered[file] = true
	if info, err := os.Lstat(filepath.Join(h.tree.dir, file)); err == nil {
		h.deletes(file, info.IsDir())
	}
}

func (h *hunt) deletes(file string, isDir bool) {
	switch {
	case within(h.earlier, file), mask.Covers(h.tree.masks, file), h.class.private(file, isDir, 0):
	case isDir:
		entries, _ := os.ReadDir(filepath.Join(h.tree.dir, file)) // what cannot be listed is masked
		for _, entry := range entries {
			h.deletes(path.Join(file, entry.Name()), entry.IsDir())
		}
	case h.origin == nil || h.origin.HasFile(file):
		h.add(file)
	}
}
