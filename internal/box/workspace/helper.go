package workspace

import (
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// helper starts a container for Paddock's own work. It is as closed as a sandbox, and runs only the guest.
func (s *Site) helper(ctx context.Context, mounts ...engine.Mount) (*link.Link, error) {
	info := s.Engine.Info()
	spec := engine.Spec{
		Image:   s.Image.ID,
		Arch:    s.Image.Arch,
		Command: []string{wire.GuestPath, "serve"},
		Dir:     "/",
		UID:     info.UID,
		GID:     info.GID,
		Mounts:  mounts,
		Memory:  512 << 20,
		CPUs:    2,
		Pids:    128,
		Owner:   s.Owner.ID,
		Scope:   s.Owner.Scope,
		Label:   s.asked.SELinuxLabel,
	}
	return link.Dial(ctx, s.Engine, spec, wire.Hello{Helper: true})
}

// temporaryVolume makes a volume that goes at the next removeVolumes, or else with this process.
func (s *Site) temporaryVolume(ctx context.Context) (engine.KeptVolume, error) {
	labels := map[string]string{engine.OwnerLabel: s.Owner.ID, engine.ScopeLabel: s.Owner.Scope}
	volume, err := s.Engine.Volumes().CreateVolume(ctx, "paddock-"+changes.NewName(), labels)
	if err == nil {
		s.volumes = append(s.volumes, volume.Name)
	}
	return volume, err
}

// removeVolumes removes the temporary volumes. Their containers must be gone.
func (s *Site) removeVolumes(ctx context.Context) (err error) {
	ctx, cancel := link.WithGrace(ctx)
	defer cancel()
	for _, name := range s.volumes {
		err = errors.Join(err, s.Engine.Volumes().RemoveVolume(ctx, name))
	}
	s.volumes = nil
	return err
}

// A volumeLayer is the writable part of an overlay that lies wholly in the engine's volumes.
type volumeLayer struct {
	volume engine.KeptVolume
	// dir is where the container can read it.
	dir string
}

func (s *Site) newVolumeLayer(ctx context.Context, number int) (volumeLayer, error) {
	volume, err := s.temporaryVolume(ctx)
	return volumeLayer{volume: volume, dir: wire.LayerDir(number)}, err
}

// mount also gives the volume its parts, from the image.
func (l volumeLayer) mount() engine.Mount {
	mount := l.volume.Mount(l.dir)
	mount.Inherit = true
	return mount
}

// over returns the overlay, given the options that the engine takes and the paths of the lower layers, the top one first.
func (l volumeLayer) over(target, options string, lower ...string) engine.Mount {
	mount := lowerLayers(target, lower...)
	top := escapeOption(l.volume.Path)
	mount.Source += ",upperdir=" + top + "/" + wire.LayerUpper + ",workdir=" + top + "/" + wire.LayerWork + "," + options
	mount.Writable = true
	return mount
}

// track has the guest tell changes to the overlay at root by this layer.
func (l volumeLayer) track(ctx context.Context, guest *link.Link, root, lower string) error {
	track := &wire.Track{Root: wire.Path(root), Upper: wire.Path(l.dir + "/" + wire.LayerUpper), Lower: wire.Path(lower)}
	_, err := guest.Ask(ctx, wire.Request{Track: track})
	return err
}

// lowerLayers is an overlay that can only be read. It takes at least two.
func lowerLayers(target string, lower ...string) engine.Mount {
	var escaped []string
	for _, dir := range lower {
		escaped = append(escaped, escapeOption(dir))
	}
	return engine.Mount{Kind: engine.Overlay, Source: "lowerdir=" + strings.Join(escaped, ":"), Target: target}
}

func escapeOption(path string) string {
	return strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace(path)
}

// An EngineError is a failure of the engine's while a site is opened, as opposed to a refusal of what was asked.
type EngineError struct{ error }

func (e EngineError) Unwrap() error { return e.error }
