package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"github.com/paddock/paddock/internal/engine"
)

const keptBuildLines = 12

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
	result := engine.Image{ID: found.ID, Name: name, OS: found.Os, Size: found.Size}
	if found.Config != nil {
		result.Volumes = slices.Sorted(maps.Keys(found.Config.Volumes))
		result.User = found.Config.User
		result.Dir = found.Config.WorkingDir
		result.Entrypoint = found.Config.Entrypoint
	}
	return result, nil
}

// Pull implements engine.Engine.
func (d *Engine) Pull(ctx context.Context, name string, progress func(string)) error {
	auth, err := d.credentialsFor(name)
	if err != nil {
		return err
	}
	stream, err := d.client.ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth})
	if err != nil {
		return d.unreachable(err)
	}
	return follow(stream, progress)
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
	return follow(stream, func(string) {})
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
	key := reference.Domain(named)
	if !strings.HasPrefix(reference.FamiliarName(named), key+"/") {
		key = "https://index." + key + "/v1/" // the key under which the default registry is stored
	}
	// Without its credential helper, which an MCP host's PATH may lack, a public image still pulls.
	auth, _ := file.GetAuthConfig(key)
	return registry.EncodeAuthConfig(registry.AuthConfig(auth))
}

// Build implements engine.Engine.
func (d *Engine) Build(ctx context.Context, b engine.Build, progress func(string)) error {
	args := map[string]*string{}
	for name, value := range b.Args {
		args[name] = new(value)
	}
	logins := map[string]registry.AuthConfig{}
	if b.Authenticate {
		file, err := dockerConfig(d.env)
		if err != nil {
			return err
		}
		all, _ := file.GetAllCredentials() // as for a pull
		for address, auth := range all {
			logins[address] = registry.AuthConfig(auth)
		}
	}
	response, err := d.client.ImageBuild(ctx, b.Context, build.ImageBuildOptions{
		Tags: []string{b.Name}, Dockerfile: b.Dockerfile, BuildArgs: args, NetworkMode: b.Network,
		Target: b.Target, AuthConfigs: logins, Remove: true, ForceRemove: true,
	})
	if err != nil {
		return d.unreachable(err)
	}
	return follow(response.Body, progress)
}

// follow reads a pull or a build to its end. Either reports failure inside a successful response.
func follow(stream io.ReadCloser, progress func(string)) error {
	defer stream.Close()
	var recent []string
	decoder := json.NewDecoder(stream)
	for {
		var message struct{ Stream, Status, Progress, Error string }
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if message.Error != "" {
			return errors.New(strings.Join(append([]string{message.Error}, recent...), "\n  "))
		}
		for line := range strings.Lines(message.Stream) {
			line = strings.TrimSpace(line)
			if line != "" {
				recent = append(recent[max(len(recent)-keptBuildLines+1, 0):], line)
				progress(line)
			}
		}
		if message.Status != "" {
			progress(strings.TrimSpace(message.Status + " " + message.Progress))
		}
	}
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
