package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/mirror"
	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// A mirrored workspace is a private layer over a copy of the project that the engine keeps.
// It needs no file of this machine.
type mirrored struct {
	basic
	// layers makes the volumes that take a container's writes.
	layers platform.Volumes
	// careful is set after a start has failed. The next then checks each mirror before the engine mounts it.
	careful bool

	// The rest belongs to the latest container. Held has a mirror for each of the project's trees.
	held []*heldMirror
	// updated waits until the mirrors are up to date.
	updated func() error
	damaged bool
}

// A heldMirror is one tree's mirror, as one container has it.
type heldMirror struct {
	*mirror.Mirror
	tree *trees.Tree
	// dir is where the container can read the mirror's volume. While it is mounted, no `docker volume prune` takes it.
	dir string
}

// lower is where the container can read the tree just as it was sent.
func (h *heldMirror) lower() string { return h.dir + "/" + wire.MirrorTree }

// warm fills the mirrors that the engine does not have yet.
func (w *mirrored) warm(ctx context.Context) error {
	for _, t := range w.project.Trees {
		if w.mirrorOf(t).Filled(ctx) {
			continue
		}
		if err := w.fill(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (w *mirrored) fill(ctx context.Context, t *trees.Tree) error {
	if err := w.project.Scan(ctx); err != nil {
		return err
	}
	w.sweepSoon(ctx)
	m := w.mirrorOf(t)
	defer m.Close(ctx)
	if err := m.Hold(ctx, w.asked.Progress); err != nil {
		return platform.EngineError{Cause: err}
	}
	return nil
}

// sweepSoon makes room while a new mirror is filled.
// It sweeps again at the process's end, since by then that mirror's project may be gone too.
func (w *mirrored) sweepSoon(ctx context.Context) {
	kept := w.volumes
	sweep := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return kept.Sweep(ctx)
	}
	what := "remove stale mirrors from " + w.Engine.Info().Address
	w.background.Go(func() { w.host.LogCleanUp(what, sweep()) })
	w.host.AtClose(what, sweep)
}

func (w *mirrored) mirrorOf(t *trees.Tree) *mirror.Mirror {
	source := w.project.Source(t)
	slot := w.volumes.Slot(volumes.Mirror, t.Dir, fmt.Sprint(w.Engine.Info().UID, w.asked.Unmasked, source.MountPoints))
	return mirror.New(slot, source, mirror.Tools{Helper: w.Helper, Temporary: w.layers.New, CleanUp: w.host.LogCleanUp})
}

func (w *mirrored) prepare(ctx context.Context) (ContainerSpec, error) {
	w.host.LogCleanUp("remove a sandbox's volumes", w.close(ctx))
	w.damaged = false
	if err := w.renewView(ctx); err != nil {
		return ContainerSpec{}, err
	}
	if err := w.hold(ctx); err != nil {
		return ContainerSpec{}, err
	}
	w.updated = sync.OnceValue(func() error { return w.update(ctx, w.careful) })
	go w.updated() //nolint:errcheck // The start or its failure asks again.
	if !w.mayMountEarly() {
		if err := w.updated(); err != nil {
			return ContainerSpec{}, err
		}
	}
	return w.spec(ctx)
}

// hold takes the mirrors in the order of their directories, so that no two sandboxes wait for each other.
func (w *mirrored) hold(ctx context.Context) error {
	for i, t := range w.project.Trees {
		t.Covers = nil
		w.held = append(w.held, &heldMirror{Mirror: w.mirrorOf(t), tree: t, dir: fmt.Sprint("/.paddock/mirrors/", i)})
	}
	inOrder := slices.Clone(w.held)
	slices.SortFunc(inOrder, func(a, b *heldMirror) int { return strings.Compare(a.tree.Dir, b.tree.Dir) })
	for _, h := range inOrder {
		if err := h.Hold(ctx, func(line string) { w.host.Log.Debug(line) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *mirrored) update(ctx context.Context, check bool) error {
	var all errgroup.Group
	for _, h := range w.held {
		all.Go(func() error {
			sent, err := h.Update(ctx, check)
			if err != nil || !sent {
				return err
			}
			return w.project.CheckSent(h.tree, h.Has)
		})
	}
	return all.Wait()
}

// mayMountEarly reports whether the container may start while the mirrors are being updated. An overlay reads its
// lower layers only when a name is looked up in it, and that must wait until they are whole.
func (w *mirrored) mayMountEarly() bool {
	// The engine looks up each mount point that lies in a tree, and with SELinux every file.
	hasMountPoints := func(t *trees.Tree) bool { return len(w.project.MountPoints(t)) > 0 }
	return !w.careful && !w.Engine.Info().SELinux && !slices.ContainsFunc(w.project.Trees, hasMountPoints)
}

func (w *mirrored) spec(ctx context.Context) (ContainerSpec, error) {
	var mounts []engine.Mount
	if !w.chooser.mirrors.NoHosts {
		mounts = append(mounts, platform.HostsMount(w.held[0].Volume))
	}
	for _, h := range w.held {
		more, err := w.treeMounts(ctx, h)
		if err != nil {
			return ContainerSpec{}, err
		}
		mounts = append(mounts, more...)
	}
	spec, err := w.specWith(ctx, mounts, coverInMemory)
	spec.NeedsHosts = w.chooser.mirrors.NoHosts
	return spec, err
}

func (w *mirrored) treeMounts(ctx context.Context, h *heldMirror) ([]engine.Mount, error) {
	mounts := []engine.Mount{h.Volume.Mount(h.dir)}
	lower := []string{h.Volume.Path + "/" + wire.EmptyName, h.Volume.Path + "/" + wire.MirrorTree}
	if h.Delta != nil {
		lower[0] = h.Delta.Path
		// The mirror may have files that this sandbox must not see, so the delta lies over it here too.
		mounts = append(mounts, h.Delta.Mount(h.dir+"/"+wire.EmptyName), platform.LowerLayers(h.lower(), lower...))
	} else {
		slices.Reverse(lower) // the top directory shows the mode and time of the top layer
	}
	if !h.tree.Staged {
		return append(mounts, platform.LowerLayers(h.tree.Target, lower...)), nil
	}
	layer, err := w.stages.UseMirror(ctx, h.tree, h.Mirror, h.lower(), &w.layers)
	return append(mounts, layer.Mount(), layer.Over(h.tree.Target, w.chooser.mirrors.Options, lower...)), err
}

func (w *mirrored) start(ctx context.Context, l *link.Link) ([]disk.Measurer, error) {
	if err := w.updated(); err != nil {
		return nil, err
	}
	for _, h := range w.held {
		if err := h.Confirm(ctx, l, h.dir); err != nil {
			w.damaged = errors.Is(err, mirror.ErrDamaged)
			return nil, err
		}
	}
	sizes, err := w.basic.start(ctx, l)
	w.careful = w.careful && err != nil
	return sizes, err
}

// abandon asks for another try if a mirror was found damaged, or has not been checked: the engine may have failed to mount it.
func (w *mirrored) abandon() (tryAgain bool) {
	if w.updated != nil {
		tryAgain = errors.Is(w.updated(), mirror.ErrDamaged) || w.damaged || !w.careful
	}
	w.careful = true
	w.host.LogCleanUp("remove a sandbox's volumes", w.close(context.Background()))
	return tryAgain
}

// stop lets the next sandbox change the mirrors at once, without waiting until the engine has removed this container.
func (w *mirrored) stop(ctx context.Context) {
	for _, h := range w.held {
		h.Close(ctx)
	}
}

// close gives up all that the last container had. That must be gone.
func (w *mirrored) close(ctx context.Context) error {
	for _, h := range w.held {
		h.Close(ctx)
	}
	w.held = nil
	w.updated = nil
	return w.layers.Remove(ctx)
}
