package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/wire"
)

// A mirrorView is an overlay in the engine's volumes. Like a copy it goes with its container,
// but the guest finds its changes in the upper layer.
type mirrorView struct {
	copyView
	held  *heldMirror
	upper volumeLayer
	// quietSince is when the last measurement began, if that found nothing changed since the last record.
	quietSince atomic.Pointer[time.Time]
}

func (v *mirrorView) fill(ctx context.Context, l *link.Link) error {
	v.sent = v.held.Version
	return v.upper.track(ctx, l, string(v.root()), v.held.lower())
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
	request := wire.Request{Fetch: &wire.Fetch{Root: wire.Path(v.held.lower()), Paths: []wire.Path{c.path}}}
	err := l.Stream(ctx, request, func(r io.Reader) error {
		archive := tar.NewReader(r)
		header, err := archive.Next()
		if err != nil || header.Size > changes.MaxFile {
			return errors.Join(err, changes.ErrNoOriginal)
		}
		stored, err = v.layer.Store(c.original.Mode, archive)
		return err
	})
	if err == nil && stored != c.original {
		err = changes.ErrNoOriginal
	}
	return stored, err
}
