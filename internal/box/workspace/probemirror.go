package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// overlayOptions are tried in turn. Without redirect_dir a directory cannot be renamed, but only root may use it.
var overlayOptions = []string{
	"redirect_dir=on,index=off,metacopy=off",
	"userxattr,index=off",
}

// probeMirrors tries all that a mirror needs of the engine and its kernel.
func (s *Site) probeMirrors(ctx context.Context) (found verdict, _ error) {
	defer func() { s.host.LogCleanUp("remove a probe's volumes", s.removeVolumes(ctx)) }()
	layer, err := s.newVolumeLayer(ctx, 0)
	if err != nil {
		return found, err
	}
	refusal, err := s.probeWhiteouts(ctx, layer)
	if err != nil {
		return found, err
	}
	if refusal == nil {
		found, refusal = s.probeOverlays(ctx, layer)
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
func (s *Site) probeWhiteouts(ctx context.Context, layer volumeLayer) (refusal, err error) {
	mount := layer.mount()
	mount.Writable = true
	l, err := s.helper(ctx, mount)
	if err != nil {
		return nil, err
	}
	update := wire.MirrorUpdate{Volume: wire.Path(layer.dir), Delta: true}
	refusal = l.Update(ctx, update, func(archive *tar.Writer) error {
		return archive.WriteHeader(&tar.Header{Name: "whiteout", Typeflag: wire.Removal})
	})
	return refusal, l.Close()
}

// probeOverlays finds the best options that the engine takes. It returns the engine's refusals if there are none.
func (s *Site) probeOverlays(ctx context.Context, layer volumeLayer) (_ verdict, refusals error) {
	for _, noHosts := range []bool{false, true} {
		for _, options := range overlayOptions {
			mounts := []engine.Mount{layer.over(probeTarget, options, layer.volume.Path+"/"+wire.EmptyName)}
			if !noHosts {
				mounts = append(mounts, hostsMount(layer.volume))
			}
			refusals = s.tryToWrite(ctx, mounts)
			if refusals == nil {
				return verdict{Options: options, NoHosts: noHosts}, nil
			}
		}
	}
	return verdict{}, refusals
}

func (s *Site) tryToWrite(ctx context.Context, mounts []engine.Mount) error {
	l, err := s.helper(ctx, mounts...)
	if err != nil {
		return err
	}
	_, err = l.Ask(ctx, wire.Request{Write: &wire.Write{Path: probeTarget + "/file"}})
	return errors.Join(err, l.Close())
}

// hostsMount takes /etc/hosts from a mirror or a layer. That spares the engine's own set-up of a network.
func hostsMount(volume engine.KeptVolume) engine.Mount {
	return engine.Mount{Kind: engine.Bind, Source: volume.Path + "/" + wire.HostsName, Target: "/etc/hosts"}
}
