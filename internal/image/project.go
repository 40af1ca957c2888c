package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

const (
	maxInputs = 256 << 20
	// dockerfileName is one that no input has.
	dockerfileName = ".paddock.Dockerfile"
)

// inputFiles are the files that a build may have, under their absolute names.
type inputFiles struct {
	files []file
	// changed lists those that a delegate has changed since the user last agreed to them.
	changed []string
}

// An unseenWorkError refuses a build.
// That has the network, so it must never run what a delegate wrote without the user's consent.
type unseenWorkError struct{ file, dir string }

func (e unseenWorkError) Error() string {
	return fmt.Sprintf("the image must be built, and its build would get %s, which a delegate changed; "+
		"the user can review and allow that with `paddock policy trust` in %s", e.file, e.dir)
}

// refuseUnseen returns an error if a delegate has changed any files.
func refuseUnseen(changed []string, image policy.Image) error {
	if len(changed) == 0 {
		return nil
	}
	return unseenWorkError{file: changed[0], dir: image.Dir}
}

func readInputs(e env.Env, p policy.Policy) (inputs inputFiles, _ error) {
	paths, err := mask.Inputs(e, p)
	if err != nil {
		return inputs, err
	}
	room := int64(maxInputs)
	for _, path := range paths {
		// A symlink could lead to a hidden file.
		if info, err := os.Lstat(path); err == nil && fsinfo.IsFile(info.Mode()) {
			content, err := fsinfo.ReadFile(path, room)
			if err != nil {
				return inputs, fmt.Errorf("image.inputs, which may total 256 MiB: %w", err)
			}
			inputs.files = append(inputs.files, file{name: path, content: content, executable: info.Mode()&0o100 != 0})
			room -= int64(len(content))
		}
	}
	// Files are marked before they are written, so this check follows the read.
	inputs.changed, err = trust.Changed(e, paths)
	return inputs, err
}

// buildContext renames the inputs that lie in dir to start at prefix, and returns them with all that identifies them.
func buildContext(inputs []file, dir, prefix string) (files []file, identity []string) {
	dir, _ = filepath.EvalSymlinks(dir)
	for _, f := range inputs {
		if name, err := filepath.Rel(dir, f.name); err == nil && filepath.IsLocal(name) {
			f.name = prefix + filepath.ToSlash(name)
			files = append(files, f)
			identity = append(identity, f.name, fmt.Sprint(f.executable), string(f.content))
		}
	}
	return files, identity
}

func (r resolver) built(ctx context.Context, image policy.Image, inputs inputFiles) (engine.Image, error) {
	files, identity := buildContext(inputs.files, image.Context, "")
	identity = append(identity, image.Dockerfile, image.Target, string(jsonx.Raw(image.Args)), r.platform.name)
	name := Name("project", identity...)
	if err := r.refuseToBuild(ctx, name, inputs, image); err != nil {
		return engine.Image{}, err
	}
	return r.ensure(ctx, name, "Building the project's image", func(ctx context.Context, progress func(string)) error {
		err := r.buildOnline(ctx, engine.Build{
			Name:       name,
			Context:    archive(append(files, file{name: dockerfileName, content: []byte(image.Dockerfile)})...),
			Dockerfile: dockerfileName,
			Args:       image.Args,
			Target:     image.Target,
			Source:     image.Dockerfile,
			Platform:   r.platform.name,
		}, progress)
		if err != nil && !r.platform.explains(err) {
			return fmt.Errorf("build the project's image: %w\n"+
				"The build has only the files in image.inputs that are not hidden", err)
		}
		return r.platform.explain(err)
	})
}

// refuseToBuild returns an error if the engine lacks an image, and a delegate has changed one of its inputs.
// If the image is there, the user has agreed to inputs with that very content before.
func (r resolver) refuseToBuild(ctx context.Context, name string, inputs inputFiles, image policy.Image) error {
	if len(inputs.changed) == 0 {
		return nil
	}
	_, err := r.engine.Image(ctx, name)
	if errors.Is(err, engine.ErrNoImage) {
		return refuseUnseen(inputs.changed, image)
	}
	return err
}

const (
	maxSources = 1 << 30
	// maxSource leaves out data, which no installer reads.
	maxSource = 16 << 20
)

// withSources adds to the inputs the files that image.sources gives to setup. They are read only when setup is about to run,
// and are no part of the image's name.
func withSources(e env.Env, p policy.Policy, inputs []file) ([]file, error) {
	paths, err := mask.Sources(e, p)
	if err != nil {
		return nil, err
	}
	root, _ := filepath.EvalSymlinks(p.Image.Dir)
	caches, err := Caches(p.Image, root)
	if err != nil {
		return nil, err
	}
	// Setup makes these anew. The user's own may be a link, through which it would install elsewhere.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(caches, func(c Cache) bool {
			return c.Replaces != "" && (path == c.Replaces || strings.HasPrefix(path, c.Replaces+string(filepath.Separator)))
		})
	})
	have := map[string]bool{}
	for _, input := range inputs {
		have[input.name] = true
	}
	files := slices.Clone(inputs)
	room := int64(maxSources)
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || have[path] || info.Size() > maxSource {
			continue
		}
		info = fsinfo.Plain(filepath.Dir(path), info)
		f := file{name: path, executable: info.Mode()&0o100 != 0}
		if fsinfo.IsFile(info.Mode()) {
			f.content, err = fsinfo.ReadFile(path, room)
		} else {
			f.link, err = os.Readlink(path)
		}
		if err != nil {
			return nil, fmt.Errorf("image.sources, which may total 1 GiB: %w; hide what no build needs", err)
		}
		files = append(files, f)
		room -= int64(len(f.content))
	}
	changed, err := trust.Changed(e, paths)
	return files, errors.Join(err, refuseUnseen(changed, p.Image))
}
