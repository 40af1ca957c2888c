package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Resolve returns an image that holds the policy's, its setup and Paddock's guest. It pulls and builds
// what is missing, and tells progress, which may be nil.
func (s *Store) Resolve(ctx context.Context, p policy.Policy, progress func(line string)) (engine.Image, error) {
	inputs, err := readInputs(s.env, p)
	if err != nil {
		return engine.Image{}, err
	}
	r := resolver{Store: s, progress: progress}
	image, err := r.base(ctx, p, inputs)
	if err != nil {
		return image, err
	}
	if len(p.Image.Setup) > 0 {
		image, err = r.setUp(ctx, image, p, inputs)
		if err != nil {
			return image, err
		}
	}
	return r.withGuest(ctx, image, p.Image.Caches)
}

// A resolver is one call of Resolve.
type resolver struct {
	*Store
	progress func(line string)
}

func (r resolver) ensure(ctx context.Context, name, title string, produce Producer) (engine.Image, error) {
	return r.Ensure(ctx, name, title, r.progress, produce)
}

// base returns the image that the policy starts from.
func (r resolver) base(ctx context.Context, p policy.Policy, inputs []file) (engine.Image, error) {
	if p.Image.Dockerfile != "" {
		return r.built(ctx, p.Image, inputs)
	}
	if name := cmp.Or(p.Image.Name, r.env.Get("PADDOCK_IMAGE")); name != "" {
		return r.pulled(ctx, name)
	}
	return r.defaultImage(ctx)
}

func (r resolver) pulled(ctx context.Context, name string) (engine.Image, error) {
	image, err := r.ensure(ctx, name, "Pulling "+name, func(ctx context.Context, progress func(string)) error {
		if err := r.engine.Pull(ctx, name, progress); err != nil {
			return fmt.Errorf("image %s is not on the engine and could not be pulled: %w; "+
				"check the name, or run `docker login` or `docker pull`", name, err)
		}
		return nil
	})
	if err == nil && image.OS != "linux" {
		err = fmt.Errorf("image %s is for %s; choose a Linux image", name, image.OS)
	}
	return image, err
}

var baseArgument = regexp.MustCompile(`(?m)^ARG BASE=(\S+)`)

func (r resolver) defaultImage(ctx context.Context) (engine.Image, error) {
	dockerfile, err := fs.ReadFile(paddock.Source(), "Dockerfile.sandbox")
	if err != nil {
		return engine.Image{}, err
	}
	base, err := r.pulled(ctx, cmp.Or(r.env.Get("PADDOCK_BASE_IMAGE"), string(baseArgument.FindSubmatch(dockerfile)[1])))
	if err != nil {
		return base, err
	}
	name := Name("default", base.ID, string(dockerfile))
	return r.ensure(ctx, name, "Building the default image, once", func(ctx context.Context, progress func(string)) error {
		err := r.engine.Build(ctx, engine.Build{
			Name:    name,
			Context: archive(file{name: "Dockerfile", content: dockerfile}),
			Args:    map[string]string{"BASE": base.ID},
			Network: r.env.Get("PADDOCK_BUILD_NETWORK"),
		}, progress)
		if err != nil {
			return fmt.Errorf("build the default image: %w\n"+
				"If builds have no network here, set PADDOCK_BUILD_NETWORK=host; or name an image in PADDOCK_IMAGE", err)
		}
		return nil
	})
}

func (r resolver) withGuest(ctx context.Context, base engine.Image, caches []string) (engine.Image, error) {
	info := r.engine.Info()
	install := append([]string{wire.GuestPath, "install", strconv.Itoa(info.UID), strconv.Itoa(info.GID)}, caches...)
	dockerfile := fmt.Sprintf("FROM %s\nUSER 0\nCOPY guest %s\nRUN %s\n", base.ID, wire.GuestPath, jsonx.Raw(install))
	name := Name("sandbox", dockerfile, r.guestVersion(), info.Arch)
	return r.ensure(ctx, name, "Adding the guest to "+base.Name+", once", func(ctx context.Context, progress func(string)) error {
		guest, err := r.guestBinary(ctx, info.Arch, progress)
		if err != nil {
			return err
		}
		content := archive(
			file{name: "Dockerfile", content: []byte(dockerfile)},
			file{name: "guest", content: guest, executable: true},
		)
		err = r.engine.Build(ctx, engine.Build{Name: name, Context: content, Network: "none"}, func(string) {})
		if err != nil {
			return fmt.Errorf("add the guest to image %s: %w", base.Name, err)
		}
		return nil
	})
}

// A file is a member of a build's context.
type file struct {
	name       string
	content    []byte
	executable bool
}

func archive(files ...file) io.Reader {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	// Writes to memory, of the announced size, cannot fail.
	for _, f := range files {
		mode := int64(0o644)
		if f.executable {
			mode = 0o755
		}
		_ = w.WriteHeader(&tar.Header{Name: f.name, Mode: mode, Size: int64(len(f.content))})
		_, _ = w.Write(f.content)
	}
	_ = w.Close()
	return &buffer
}
