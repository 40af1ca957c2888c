package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

const overlayStaging = "overlay"

// overlay has the engine mount the layer's "upper" directory over the project, so that the container
// needs no capability and nothing is copied. Whiteouts in between hide the secrets.
type overlay struct {
	*stage
	sandbox *Sandbox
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

func (o *overlay) dir(name string) string { return filepath.Join(o.layer.Dir, name) }

func (o *overlay) mounts() ([]engine.Mount, error) {
	err := errors.Join(changes.RemoveAll(o.dir("masks")), os.MkdirAll(o.dir("work"), 0o700), o.mirror("masks", "."), o.mirror("upper", "."))
	for _, m := range o.tree.masks {
		if err == nil {
			err = o.mirror("masks", path.Dir(m.Path))
		}
		if err == nil && m.Content != "" {
			err = os.WriteFile(filepath.Join(o.dir("masks"), m.Path), []byte(m.Content), 0o644)
		} else if err == nil {
			err = whiteout(filepath.Join(o.dir("masks"), m.Path))
		}
	}
	// Making the masks has changed the times of their directories.
	for _, m := range o.tree.masks {
		for dir := path.Dir(m.Path); dir != "." && err == nil; dir = path.Dir(dir) {
			if info, statErr := os.Stat(filepath.Join(o.tree.dir, dir)); statErr == nil {
				err = os.Chtimes(filepath.Join(o.dir("masks"), dir), info.ModTime(), info.ModTime())
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the overlay: %w", err)
	}
	return []engine.Mount{overlayMount(o.tree.inside(""), o.layer.Dir, o.dir("masks"), o.tree.dir)}, nil
}

// mirror makes a directory of the project in one of the layers, whose mode and time the overlay shows instead.
// Build tools go by the time: with a new one, Go would run every cached test again.
func (o *overlay) mirror(layer, dir string) error {
	made := filepath.Join(o.dir(layer), dir)
	if fsinfo.Exists(made) {
		return nil
	}
	if dir != "." {
		if err := o.mirror(layer, path.Dir(dir)); err != nil {
			return err
		}
	}
	info, err := os.Lstat(filepath.Join(o.tree.dir, dir))
	if err != nil || !info.IsDir() {
		return os.Mkdir(made, 0o755)
	}
	return errors.Join(os.Mkdir(made, 0o700), os.Chmod(made, info.Mode().Perm()|0o700), os.Chtimes(made, info.ModTime(), info.ModTime()))
}

func overlayMount(target, layer string, lower ...string) engine.Mount {
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	for i := range lower {
		lower[i] = escape(lower[i])
	}
	// Without redirect_dir, renaming a directory fails with EXDEV. With xino, a directory's number tells whether it was.
	return engine.Mount{Kind: engine.Overlay, Target: target, Writable: true, Source: fmt.Sprintf(
		"lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work,redirect_dir=on,xino=on,index=off,metacopy=off", strings.Join(lower, ":"), escape(layer))}
}

func (*overlay) fill(context.Context, *link) error { return nil }

// covers goes by name: a whiteout outlasts the replacement of its file. No socket or FIFO works through an overlay.
func (o *overlay) covers(needed mask.Mask) bool {
	return needed.Kind == mask.Special || mask.Covers(o.tree.masks, needed.Path)
}

func (o *overlay) size(context.Context, *link) (int64, error) {
	upper := readUpper(o.dir("upper"))
	o.measured.Store(&upper)
	return upper.bytes, upper.err
}

func (o *overlay) unchanged(until time.Time) bool {
	if measured := o.measured.Swap(nil); measured != nil && measured.began.After(until) {
		o.upper = *measured
	} else {
		o.upper = readUpper(o.dir("upper"))
	}
	return o.upper.err == nil && o.recorded && o.upper.top.same(o.finder.seen)
}

func (o *overlay) release(ctx context.Context) error {
	return clearWork(ctx, o.sandbox.engine, o.sandbox.owner, o.sandbox.image.ID, o.layer.Dir)
}

// clearWork removes an overlay's work directory. After a delete it holds a file that only root can
// remove, or the kernel, at the next mount.
func clearWork(ctx context.Context, eng engine.Engine, self *process.Owner, image, layer string) error {
	work, empty := filepath.Join(layer, "work"), filepath.Join(layer, "masks")
	remove := func() error {
		_ = os.Remove(filepath.Join(work, "work")) // root's, and closed to RemoveAll even when empty
		return os.RemoveAll(work)
	}
	if remove() == nil {
		return nil
	}
	if err := eng.MountOnce(ctx, engine.Spec{Image: image, Owner: self.ID, Scope: self.Scope, Mounts: []engine.Mount{overlayMount(wire.VolumeDir+"/0", layer, empty)}}); err != nil {
		return fmt.Errorf("clear %s: %w", work, err)
	}
	return remove()
}
