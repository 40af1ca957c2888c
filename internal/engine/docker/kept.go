package docker

import (
	"context"
	"fmt"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/paddock/paddock/internal/engine"
)

// Volumes implements engine.Engine.
func (d *Engine) Volumes() engine.Volumes { return d }

func kept(v volume.Volume) engine.KeptVolume {
	return engine.KeptVolume{Name: v.Name, Path: v.Mountpoint, Labels: v.Labels}
}

// CreateVolume implements engine.Volumes.
func (d *Engine) CreateVolume(ctx context.Context, name string, labels map[string]string) (engine.KeptVolume, error) {
	// A request that is given up may still make the volume.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
	defer cancel()
	made, err := d.client.VolumeCreate(ctx, volume.CreateOptions{Name: name, Driver: "local", Labels: labels})
	if err != nil {
		d.noteStrayVolumes([]string{name}, err)
		return engine.KeptVolume{}, fmt.Errorf("create a volume: %w", d.unreachable(err))
	}
	return kept(made), nil
}

// Volume implements engine.Volumes.
func (d *Engine) Volume(ctx context.Context, name string) (engine.KeptVolume, error) {
	found, err := d.client.VolumeInspect(ctx, name)
	if cerrdefs.IsNotFound(err) {
		return engine.KeptVolume{}, engine.ErrNoVolume
	}
	return kept(found), d.unreachable(err)
}

// ListVolumes implements engine.Volumes.
func (d *Engine) ListVolumes(ctx context.Context, label string) (found []engine.KeptVolume, _ error) {
	listed, err := d.client.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", label))})
	for _, v := range listed.Volumes {
		found = append(found, kept(*v))
	}
	return found, d.unreachable(err)
}

// VolumeSizes implements engine.Volumes.
func (d *Engine) VolumeSizes(ctx context.Context) (map[string]int64, error) {
	usage, err := d.client.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject}})
	sizes := map[string]int64{}
	for _, v := range usage.Volumes {
		if v.UsageData != nil {
			sizes[v.Name] = max(v.UsageData.Size, 0)
		}
	}
	return sizes, d.unreachable(err)
}

// RemoveVolume implements engine.Volumes.
func (d *Engine) RemoveVolume(ctx context.Context, name string) error {
	err := d.removeVolumes(ctx, name)
	if cerrdefs.IsConflict(err) {
		return engine.ErrInUse
	}
	return err
}

// ImagesInUse implements engine.Images.
func (d *Engine) ImagesInUse(ctx context.Context) (ids []string, _ error) {
	containers, err := d.client.ContainerList(ctx, container.ListOptions{All: true})
	for _, c := range containers {
		ids = append(ids, c.ImageID)
	}
	return ids, d.unreachable(err)
}
