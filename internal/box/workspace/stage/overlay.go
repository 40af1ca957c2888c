package stage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// An overlayView has the engine mount the layer's "upper" directory over the project, so that the container
// needs no capability and nothing is copied. Whiteouts in between hide the secrets.
type overlayView struct {
	*stage
	// since is when the view was made.
	since time.Time
	// upper is the upper layer as unchanged last read it, and finder remembers it as it was last recorded.
	upper  upperLayer
	finder *changeFinder
	// legacy lists the paths that a layer of format 1 had covered, while its last changes are recovered.
	legacy []wire.Path
	watch  projectWatch
	// measured passes a reading of the upper layer from size to unchanged, which follows it at the end of a call.
	measured atomic.Pointer[upperLayer]
}

func (o *overlayView) mounts() ([]engine.Mount, error) {
	o.tree.Covers = o.covers
	o.set.hadOverlay = true
	if err := o.makeDirs(); err != nil {
		return nil, fmt.Errorf("prepare the overlay: %w", err)
	}
	return []engine.Mount{platform.HostOverlay(o.tree.Inside(""), o.layer.Dir, o.dir("masks"), o.tree.Dir)}, nil
}

func (o *overlayView) makeDirs() error {
	err := errors.Join(
		changes.RemoveAll(o.dir("masks")),
		os.MkdirAll(o.dir("work"), 0o700),
		o.makeLike("masks", "."),
		o.makeLike(changes.UpperDir, "."),
	)
	if err != nil {
		return err
	}
	masks := slices.Concat(o.tree.Masks, o.set.Project.GitFiles(o.tree))
	for _, m := range masks {
		if err := o.makeMask(m); err != nil {
			return err
		}
	}
	// The engine would make a mount point in the upper layer, and as root.
	for _, dir := range o.tree.Cached {
		if err := o.makeLike("masks", dir); err != nil {
			return err
		}
	}
	// Making the masks has changed the times of their directories.
	for _, m := range masks {
		for dir := path.Dir(m.Path); dir != "."; dir = path.Dir(dir) {
			info, err := os.Stat(filepath.Join(o.tree.Dir, dir))
			if err != nil {
				continue
			}
			if err := os.Chtimes(filepath.Join(o.dir("masks"), dir), info.ModTime(), info.ModTime()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *overlayView) makeMask(m mask.Mask) error {
	if m.Kind == mask.Cached {
		return nil
	}
	if err := o.makeLike("masks", path.Dir(m.Path)); err != nil {
		return err
	}
	file := filepath.Join(o.dir("masks"), m.Path)
	if m.Content != "" {
		return os.WriteFile(file, []byte(m.Content), 0o644)
	}
	return whiteout(file)
}

// makeLike makes a directory of the project in one of the layers, whose mode and time the overlay shows instead.
// Build tools go by the time: with a new one, Go would run every cached test again.
func (o *overlayView) makeLike(layer, dir string) error {
	made := filepath.Join(o.dir(layer), dir)
	if fsinfo.Exists(made) {
		return nil
	}
	if dir != "." {
		if err := o.makeLike(layer, path.Dir(dir)); err != nil {
			return err
		}
	}
	info, err := os.Lstat(filepath.Join(o.tree.Dir, dir))
	if err != nil || !info.IsDir() {
		return os.Mkdir(made, 0o755)
	}
	return errors.Join(
		os.Mkdir(made, 0o700),
		os.Chmod(made, info.Mode().Perm()|0o700),
		os.Chtimes(made, info.ModTime(), info.ModTime()),
	)
}

func (*overlayView) fill(context.Context, *link.Link) error { return nil }

// covers goes by name: a whiteout outlasts the replacement of its file. No socket or FIFO works through an overlay.
func (o *overlayView) covers(needed mask.Mask) bool {
	return needed.Kind == mask.Special || needed.Kind == mask.Cached || mask.Covers(o.tree.Masks, needed.Path)
}

func (o *overlayView) size(context.Context, *link.Link) (int64, error) {
	upper := readUpper(o.dir(changes.UpperDir))
	o.measured.Store(&upper)
	return upper.bytes, upper.err
}

func (o *overlayView) unchanged(until time.Time) bool {
	if measured := o.measured.Swap(nil); measured != nil && measured.began.After(until) {
		o.upper = *measured
	} else {
		o.upper = readUpper(o.dir(changes.UpperDir))
	}
	return o.upper.err == nil && o.recorded && o.upper.top.same(o.finder.seen)
}
