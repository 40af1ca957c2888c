package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/mirror"
	"github.com/paddock/paddock/internal/box/shelf"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// A mirrored workspace is a private layer over a copy of the project that the engine keeps.
// It serves the modes read-only and staged, and needs no file of this machine.
type mirrored struct {
	staged
	// warm holds a volume for each of the policy's caches.
	warm []warmVolume
	// careful is set after a start has failed. The next then checks each mirror before the engine mounts it.
	careful bool

	// The rest belongs to the latest container. Held has a mirror for each of the project's trees.
	held        []*heldMirror
	cacheLayers []volumeLayer
	// updated waits until the mirrors are up to date.
	updated func() error
	damaged bool
}

// A heldMirror is one tree's mirror, as one container has it.
type heldMirror struct {
	*mirror.Mirror
	tree *tree
	// dir is where the container can read the mirror's volume. While it is mounted, no `docker volume prune` takes it.
	dir string
}

// lower is where the container can read the tree just as it was sent.
func (h *heldMirror) lower() string { return h.dir + "/" + wire.MirrorTree }

func objectionToMirror(s *Site) string { return s.mirrors.Objection }

func newMirror(s *Site) Workspace {
	w := &mirrored{}
	w.site = s
	w.newView = func(st *stage) view { return &mirrorView{copyView: copyView{stage: st}} }
	return w
}

// Warm fills the mirrors and the caches that the engine does not have yet.
func (w *mirrored) Warm(ctx context.Context) error {
	for _, t := range w.site.project.trees {
		if w.mirrorOf(t).Filled(ctx) {
			continue
		}
		if err := w.fill(ctx, t); err != nil {
			return err
		}
	}
	return w.warmCaches(ctx)
}

func (w *mirrored) fill(ctx context.Context, t *tree) error {
	if err := w.site.project.scan(ctx); err != nil {
		return err
	}
	w.site.sweepShelfSoon(ctx)
	m := w.mirrorOf(t)
	defer m.Close(ctx)
	if err := m.Hold(ctx, w.site.asked.Progress); err != nil {
		return EngineError{err}
	}
	return nil
}

func (w *mirrored) mirrorOf(t *tree) *mirror.Mirror {
	s := w.site
	source := s.project.source(t)
	slot := s.shelf.Slot(shelf.Mirror, t.dir, fmt.Sprint(s.Engine.Info().UID, s.asked.Unmasked, source.MountPoints))
	return mirror.New(slot, source, mirror.Tools{Helper: s.helper, Temporary: s.temporaryVolume, CleanUp: s.host.LogCleanUp})
}

func (w *mirrored) Prepare(ctx context.Context) (Setup, error) {
	w.site.host.LogCleanUp("remove a sandbox's volumes", w.release(ctx))
	w.damaged = false
	if err := w.scan(ctx); err != nil {
		return Setup{}, err
	}
	if err := w.renew(); err != nil {
		return Setup{}, err
	}
	if err := w.hold(ctx); err != nil {
		return Setup{}, err
	}
	w.updated = sync.OnceValue(func() error { return w.update(ctx, w.careful) })
	go w.updated() //nolint:errcheck // Start or Abandon asks again.
	if !w.mayMountEarly() {
		if err := w.updated(); err != nil {
			return Setup{}, err
		}
	}
	return w.setup(ctx)
}

// hold takes the mirrors in the order of their directories, so that no two sandboxes wait for each other.
func (w *mirrored) hold(ctx context.Context) error {
	for i, t := range w.site.project.trees {
		t.covers = nil
		w.held = append(w.held, &heldMirror{Mirror: w.mirrorOf(t), tree: t, dir: fmt.Sprint("/.paddock/mirrors/", i)})
	}
	inOrder := slices.Clone(w.held)
	slices.SortFunc(inOrder, func(a, b *heldMirror) int { return strings.Compare(a.tree.dir, b.tree.dir) })
	for _, h := range inOrder {
		if err := h.Hold(ctx, func(line string) { w.site.host.Log.Debug(line) }); err != nil {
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
			return w.site.project.checkSent(h.tree, h.Has)
		})
	}
	return all.Wait()
}

// mayMountEarly reports whether the container may start while the mirrors are being updated. An overlay reads its
// lower layers only when a name is looked up in it, and that must wait until they are whole.
func (w *mirrored) mayMountEarly() bool {
	// The engine looks up each mount point that lies in a tree, and with SELinux every file.
	hasMountPoints := func(t *tree) bool { return len(w.site.project.mountPoints(t)) > 0 }
	return !w.careful && !w.site.Engine.Info().SELinux && !slices.ContainsFunc(w.site.project.trees, hasMountPoints)
}

func (w *mirrored) setup(ctx context.Context) (Setup, error) {
	s := w.site
	mounts := s.memoryMounts()
	if !s.mirrors.NoHosts {
		mounts = append(mounts, hostsMount(w.held[0].Volume))
	}
	for _, h := range w.held {
		more, err := w.treeMounts(ctx, h)
		if err != nil {
			return Setup{}, err
		}
		mounts = append(mounts, more...)
	}
	caches, err := w.cacheMounts(ctx)
	if err != nil {
		return Setup{}, err
	}
	setup := s.setupOf(s.coverVolumesInMemory(slices.Concat(mounts, s.asked.InPlaceOfCaches, caches)))
	setup.NeedsHosts = s.mirrors.NoHosts
	return setup, nil
}

func (w *mirrored) treeMounts(ctx context.Context, h *heldMirror) ([]engine.Mount, error) {
	mounts := []engine.Mount{h.Volume.Mount(h.dir)}
	lower := []string{h.Volume.Path + "/" + wire.EmptyName, h.Volume.Path + "/" + wire.MirrorTree}
	if h.Delta != nil {
		lower[0] = h.Delta.Path
		// The mirror may have files that this sandbox must not see, so the delta lies over it here too.
		mounts = append(mounts, h.Delta.Mount(h.dir+"/"+wire.EmptyName), lowerLayers(h.lower(), lower...))
	} else {
		slices.Reverse(lower) // the top directory shows the mode and time of the top layer
	}
	if h.tree.stage == nil {
		return append(mounts, lowerLayers(h.tree.target, lower...)), nil
	}
	layer, err := w.site.newVolumeLayer(ctx, slices.Index(w.site.staging.stages, h.tree.stage))
	view := h.tree.stage.view.(*mirrorView)
	view.held = h
	view.upper = layer
	return append(mounts, layer.mount(), layer.over(h.tree.target, w.site.mirrors.Options, lower...)), err
}

func (w *mirrored) Start(ctx context.Context, l *link.Link) error {
	if err := w.updated(); err != nil {
		return err
	}
	for _, h := range w.held {
		if err := h.Confirm(ctx, l, h.dir); err != nil {
			w.damaged = errors.Is(err, mirror.ErrDamaged)
			return err
		}
	}
	sizes, err := w.trackCaches(ctx, l)
	if err != nil {
		return err
	}
	if err := w.start(ctx, l, sizes...); err != nil {
		return err
	}
	w.careful = false
	return nil
}

// Abandon asks for another try if a mirror was found damaged, or has not been checked: the engine may have failed to mount it.
func (w *mirrored) Abandon() (tryAgain bool) {
	w.common.Abandon()
	if w.updated != nil {
		tryAgain = errors.Is(w.updated(), mirror.ErrDamaged) || w.damaged || !w.careful
	}
	w.careful = true
	w.site.host.LogCleanUp("remove a sandbox's volumes", w.release(context.Background()))
	return tryAgain
}

func (w *mirrored) Stop(ctx context.Context, l *link.Link, last bool) error {
	err := w.staged.Stop(ctx, l, last)
	// The next sandbox may change the mirrors at once, without waiting until the engine has removed this container.
	for _, h := range w.held {
		h.Close(ctx)
	}
	return err
}

func (w *mirrored) Close(ctx context.Context) error {
	for _, cache := range w.warm {
		cache.slot.Leave()
	}
	return w.release(ctx)
}

// release gives up all that the last container had. That must be gone.
func (w *mirrored) release(ctx context.Context) error {
	for _, h := range w.held {
		h.Close(ctx)
	}
	w.held = nil
	w.cacheLayers = nil
	w.updated = nil
	return w.site.removeVolumes(ctx)
}
