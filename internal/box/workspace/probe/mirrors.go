package probe

import (
	"archive/tar"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// Mirrors says whether the engine can keep a mirror, and how.
func (p Prober) Mirrors(ctx context.Context) (Result, error) {
	return p.remembered(ctx, "mirror", p.probeMirrors)
}

// probeMirrors tries all that a mirror needs of the engine and its kernel.
func (p Prober) probeMirrors(ctx context.Context) (found Result, _ error) {
	volumes := &platform.Volumes{Platform: p.Platform}
	defer func() { p.Host.LogCleanUp("remove a probe's volumes", volumes.Remove(ctx)) }()
	layer, err := volumes.NewLayer(ctx, 0)
	if err != nil {
		return found, err
	}
	refusal, err := p.probeWhiteouts(ctx, layer)
	if err != nil {
		return found, err
	}
	if refusal == nil {
		found, refusal = p.probeOverlays(ctx, layer)
	}
	if ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	if refusal != nil {
		found.Objection = "the engine mounts no overlay in its volumes: " + text.Line(refusal.Error(), 300)
		found.Expires = time.Now().Add(refusalLife)
	}
	return found, nil
}

// probeWhiteouts makes one, which takes Linux 5.8. Its container also gives the layer its parts.
func (p Prober) probeWhiteouts(ctx context.Context, layer platform.VolumeLayer) (refusal, err error) {
	mount := layer.Mount()
	mount.Writable = true
	l, err := p.Helper(ctx, mount)
	if err != nil {
		return nil, err
	}
	update := wire.MirrorUpdate{Volume: wire.Path(layer.Dir), Delta: true}
	refusal = l.Update(ctx, update, func(archive *tar.Writer) error {
		return archive.WriteHeader(&tar.Header{Name: "whiteout", Typeflag: wire.Removal})
	})
	return refusal, l.Close()
}

// probeOverlays finds the best options that the engine takes. It returns the engine's refusals if there are none.
func (p Prober) probeOverlays(ctx context.Context, layer platform.VolumeLayer) (_ Result, refusals error) {
	for _, noHosts := range []bool{false, true} {
		for _, options := range []string{platform.RootOptions, platform.RootlessOptions} {
			mounts := []engine.Mount{layer.Over(probeTarget, options, layer.Volume.Path+"/"+wire.EmptyName)}
			if !noHosts {
				mounts = append(mounts, platform.HostsMount(layer.Volume))
			}
			refusals = p.tryToWrite(ctx, mounts)
			if refusals == nil {
				return Result{Options: options, NoHosts: noHosts}, nil
			}
		}
	}
	return Result{}, refusals
}

func (p Prober) tryToWrite(ctx context.Context, mounts []engine.Mount) error {
	l, err := p.Helper(ctx, mounts...)
	if err != nil {
		return err
	}
	_, err = l.Ask(ctx, wire.Request{Write: &wire.Write{Path: probeTarget + "/file"}})
	return errors.Join(err, l.Close())
}
