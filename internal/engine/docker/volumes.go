package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/paddock/paddock/internal/engine"
)

func (d *Engine) podman() bool { return d.info.Name == "Podman" }

// prepareMounts returns the volumes that will not go with the container, since they have names.
//
// Podman turns each mount into a comma-separated string, and drops its volume options. So there a comma
// in a path would add options of its own, and an overlay would silently be an empty directory.
func (d *Engine) prepareMounts(ctx context.Context, mounts []mount.Mount, spec engine.Spec) (named []string, _ error) {
	for i := range mounts {
		m := &mounts[i]
		if d.podman() && strings.ContainsAny(m.Source+m.Target, `,"`) {
			return named, fmt.Errorf("a path with a comma or a quote cannot be mounted by Podman: %q; rename it", m.Target)
		}
		isKept := func(asked engine.Mount) bool { return asked.Kind == engine.Kept && asked.Source == m.Source }
		if m.Type != mount.TypeVolume || slices.Contains(named, m.Source) || slices.ContainsFunc(spec.Mounts, isKept) {
			continue
		}
		if d.podman() {
			m.Source = cmp.Or(m.Source, "paddock-"+strings.ToLower(rand.Text()))
			options := volume.CreateOptions{Name: m.Source, Labels: m.VolumeOptions.Labels}
			if driver := m.VolumeOptions.DriverConfig; driver != nil {
				options.DriverOpts = driver.Options
			}
			if _, err := d.client.VolumeCreate(ctx, options); err != nil {
				return named, err
			}
		}
		if m.Source != "" {
			named = append(named, m.Source)
		}
	}
	return named, nil
}

func (d *Engine) removeVolumes(ctx context.Context, names ...string) (err error) {
	for _, name := range names {
		if failure := d.client.VolumeRemove(ctx, name, false); failure != nil && !cerrdefs.IsNotFound(failure) {
			err = errors.Join(err, fmt.Errorf("remove volume %s: %w", name, d.unreachable(failure)))
		}
	}
	return err
}

// MountOnce implements engine.Engine.
func (d *Engine) MountOnce(ctx context.Context, spec engine.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
	defer cancel()
	// The engine mounts a volume at creation, to see whether the image's files should be copied into it.
	for i := range spec.Mounts {
		spec.Mounts[i].Inherit = true
	}
	spec.Command = []string{"none"}
	config, host := d.configure(spec)
	host.Resources = container.Resources{}
	created, err := d.create(ctx, spec, config, host)
	if err != nil {
		return d.unreachable(err)
	}
	return d.remove(ctx, created.ID)
}
