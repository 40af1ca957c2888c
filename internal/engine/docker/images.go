package docker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/versions"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/paddock/paddock/internal/engine"
)

// Image implements engine.Engine.
func (d *Engine) Image(ctx context.Context, name string) (engine.Image, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return engine.Image{}, fmt.Errorf("%q is not an image name: %w", name, err)
	}
	found, err := d.client.ImageInspect(ctx, name)
	if cerrdefs.IsNotFound(err) {
		return engine.Image{}, engine.ErrNoImage
	} else if err != nil {
		return engine.Image{}, d.unreachable(err)
	}
	result := engine.Image{ID: found.ID, Name: name, OS: found.Os, Arch: found.Architecture, Size: found.Size}
	if found.Config != nil {
		result.Volumes = slices.Sorted(maps.Keys(found.Config.Volumes))
		result.User = found.Config.User
		result.Dir = found.Config.WorkingDir
		result.Entrypoint = found.Config.Entrypoint
		result.Command = found.Config.Cmd
		result.Env = found.Config.Env
	}
	if found.Config != nil && found.Config.Healthcheck != nil {
		check := found.Config.Healthcheck
		result.Health = engine.Health{
			Test:        check.Test,
			Interval:    check.Interval,
			Timeout:     check.Timeout,
			StartPeriod: check.StartPeriod,
			Retries:     check.Retries,
		}
	}
	return result, nil
}

// Pull implements engine.Engine.
func (d *Engine) Pull(ctx context.Context, name, platform string, progress func(string)) error {
	auth, err := d.credentialsFor(name)
	if err != nil {
		return err
	}
	stream, err := d.client.ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth, Platform: platform})
	if err != nil {
		return d.unreachable(err)
	}
	return (&output{progress: progress}).follow(stream)
}

// Push implements engine.Engine.
func (d *Engine) Push(ctx context.Context, id, name string) error {
	auth, err := d.credentialsFor(name)
	if err == nil {
		err = d.client.ImageTag(ctx, id, name)
	}
	if err != nil {
		return d.unreachable(err)
	}
	stream, err := d.client.ImagePush(ctx, name, image.PushOptions{RegistryAuth: auth})
	if err != nil {
		return d.unreachable(err)
	}
	return (&output{progress: func(string) {}}).follow(stream)
}

// credentialsFor returns what `docker login` stored for the image's registry.
func (d *Engine) credentialsFor(name string) (string, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", err
	}
	file, err := dockerConfig(d.env)
	if err != nil {
		return "", err
	}
	return registry.EncodeAuthConfig(loginFor(file, reference.Domain(named)))
}

// loginFor returns what `docker login` stored for a registry's host.
func loginFor(file *configfile.ConfigFile, host string) registry.AuthConfig {
	short, _ := reference.ParseNormalizedNamed("image")
	standard := reference.Domain(short)
	key := host
	if host == standard || host == "registry-1."+standard {
		key = "https://index." + standard + "/v1/" // the key under which the default registry is stored
	}
	// Without its credential helper, which an MCP host's PATH may lack, a public image still pulls.
	auth, _ := file.GetAuthConfig(key)
	return registry.AuthConfig(auth)
}

// platformOf is what the engine must be told to run a spec's image without a warning. It is nil for the engine's own.
func (d *Engine) platformOf(spec engine.Spec) *ocispec.Platform {
	if spec.Arch == "" || spec.Arch == d.info.Arch || versions.LessThan(d.client.ClientVersion(), "1.41") {
		return nil
	}
	return &ocispec.Platform{OS: "linux", Architecture: spec.Arch}
}

// List implements engine.Engine.
func (d *Engine) List(ctx context.Context) ([]engine.Image, error) {
	ours := filters.NewArgs(filters.Arg("reference", engine.Repository))
	found, err := d.client.ImageList(ctx, image.ListOptions{Filters: ours})
	if err != nil {
		return nil, d.unreachable(err)
	}
	var images []engine.Image
	for _, summary := range found {
		for _, name := range summary.RepoTags {
			if strings.HasPrefix(name, engine.Repository+":") {
				images = append(images, engine.Image{ID: summary.ID, Name: name, Size: summary.Size, Created: summary.Created})
			}
		}
	}
	return images, nil
}

// RemoveImage implements engine.Engine.
func (d *Engine) RemoveImage(ctx context.Context, name string) error {
	_, err := d.client.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	if cerrdefs.IsConflict(err) {
		return engine.ErrInUse
	}
	return d.unreachable(err)
}
