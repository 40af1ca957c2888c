package stage

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/mirror"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/wire"
)

// A mirrorView is an overlay in the engine's volumes. Like a copy it goes with its container,
// but the guest finds its changes in the upper layer.
type mirrorView struct {
	copyView
	// lower is where the container can read the tree just as it was sent.
	lower string
	upper platform.VolumeLayer
	// quietSince is when the last measurement began, if that found nothing changed since the last record.
	quietSince atomic.Pointer[time.Time]
}

// UseMirror gives a staged tree's view its mirror, and returns a new layer to mount over that.
func (s *Set) UseMirror(
	ctx context.Context, t *trees.Tree, held *mirror.Mirror, lower string, volumes *platform.Volumes,
) (_ platform.VolumeLayer, err error) {
	st := s.stageOf(t)
	view := st.view.(*mirrorView)
	view.sent = held.Version
	view.lower = lower
	view.upper, err = volumes.NewLayer(ctx, slices.Index(s.stages, st))
	return view.upper, err
}

func (v *mirrorView) fill(ctx context.Context, l *link.Link) error {
	return v.upper.Track(ctx, l, string(v.root()), v.lower)
}

func (v *mirrorView) size(ctx context.Context, l *link.Link) (int64, error) {
	began := time.Now()
	reply, err := l.Ask(ctx, wire.Request{Measure: &wire.Measure{Root: v.root()}})
	if reply.Quiet {
		v.quietSince.Store(&began)
	}
	return reply.Size, err
}

func (v *mirrorView) unchanged(until time.Time) bool {
	quiet := v.quietSince.Load()
	return v.recorded && quiet != nil && quiet.After(until)
}

func (v *mirrorView) find(ctx context.Context, l *link.Link) (findings, error) {
	found, err := v.copyView.find(ctx, l)
	for i, c := range found.candidates {
		if !c.isNew {
			found.candidates[i].fetchOriginal = func() (changes.Version, error) { return v.fetchOriginal(ctx, l, c) }
		}
	}
	return found, err
}

// fetchOriginal stores a file as the mirror has it. The manifest's hash shows whether the guest sent the right one.
func (v *mirrorView) fetchOriginal(ctx context.Context, l *link.Link, c candidate) (stored changes.Version, _ error) {
	request := wire.Request{Fetch: &wire.Fetch{Root: wire.Path(v.lower), Paths: []wire.Path{c.path}}}
	err := l.Stream(ctx, request, func(r io.Reader) error {
		archive := tar.NewReader(r)
		header, err := archive.Next()
		if err != nil || header.Size > changes.MaxFile {
			return errors.Join(err, changes.ErrNoOriginal)
		}
		stored, err = v.layer.Objects().Store(c.original.Mode, archive)
		return err
	})
	if err == nil && stored != c.original {
		err = changes.ErrNoOriginal
	}
	return stored, err
}
