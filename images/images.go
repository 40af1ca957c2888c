// Package images turns a policy's choice of image into one that a sandbox can start.
//
// Whatever it builds is named by a hash of all its inputs, so it is built once and never goes stale.
package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"

	_ "github.com/paddock/paddock" // for reserved.Source
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/imagecache"
	"github.com/paddock/paddock/internal/reserved"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Resolve returns the name of an image that holds the policy's, its setup and Paddock's guest. It pulls and
// builds what is missing, once however many goroutines and processes ask, and tells progress,
// which may be nil. If ctx ends first, the work goes on for the next caller.
func Resolve(ctx context.Context, p policy.Policy, progress func(line string)) (string, error) {
	eng, err := engine.Connect(ctx)
	if err != nil {
		return "", err
	}
	inputs, err := readInputs(p)
	if err != nil {
		return "", err
	}
	r := resolver{imagecache.Cache{Engine: eng, Progress: progress}}
	var image engine.Image
	switch name := cmp.Or(p.Image.Name, os.Getenv("PADDOCK_IMAGE")); {
	case p.Image.Dockerfile != "":
		image, err = r.built(ctx, p.Image, inputs)
	case name != "":
		image, err = r.pulled(ctx, name)
	default:
		image, err = r.defaultImage(ctx)
	}
	if err == nil && len(p.Image.Setup) > 0 {
		image, err = r.setUp(ctx, image, p, inputs)
	}
	if err == nil {
		image, err = r.withGuest(ctx, image, p.Image.Caches)
	}
	return image.Name, err
}

type resolver struct{ imagecache.Cache }

func (r resolver) pulled(ctx context.Context, name string) (engine.Image, error) {
	image, err := r.Ensure(ctx, name, "Pulling "+name, func(ctx context.Context, progress func(string)) error {
		if err := r.Engine.Pull(ctx, name, progress); err != nil {
			return fmt.Errorf("image %s is not on the engine and could not be pulled: %w; check the name, or run `docker login` or `docker pull`", name, err)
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
	dockerfile, err := fs.ReadFile(reserved.Source, "Dockerfile.sandbox")
	if err != nil {
		return engine.Image{}, err
	}
	base, err := r.pulled(ctx, cmp.Or(os.Getenv("PADDOCK_BASE_IMAGE"), string(baseArgument.FindSubmatch(dockerfile)[1])))
	if err != nil {
		return base, err
	}
	name := imagecache.Name("default", base.ID, string(dockerfile))
	return r.Ensure(ctx, name, "Building the default image, once", func(ctx context.Context, progress func(string)) error {
		err := r.Engine.Build(ctx, engine.Build{
			Name:    name,
			Context: archive(file{name: "Dockerfile", content: dockerfile}),
			Args:    map[string]string{"BASE": base.ID},
			Network: os.Getenv("PADDOCK_BUILD_NETWORK"),
		}, progress)
		if err != nil {
			return fmt.Errorf("build the default image: %w\nIf builds have no network here, set PADDOCK_BUILD_NETWORK=host; or name an image in PADDOCK_IMAGE", err)
		}
		return nil
	})
}

func (r resolver) withGuest(ctx context.Context, base engine.Image, caches []string) (engine.Image, error) {
	info := r.Engine.Info()
	install := append([]string{wire.GuestPath, "install", strconv.Itoa(info.UID), strconv.Itoa(info.GID)}, caches...)
	dockerfile := fmt.Sprintf("FROM %s\nUSER 0\nCOPY guest %s\nRUN %s\n", base.ID, wire.GuestPath, jsonx.Raw(install))
	name := imagecache.Name("sandbox", dockerfile, guestVersion(), info.Arch)
	return r.Ensure(ctx, name, "Adding the guest to "+base.Name+", once", func(ctx context.Context, progress func(string)) error {
		guest, err := guestBinary(ctx, info.Arch, progress)
		if err != nil {
			return err
		}
		err = r.Engine.Build(ctx, engine.Build{
			Name:    name,
			Context: archive(file{name: "Dockerfile", content: []byte(dockerfile)}, file{name: "guest", content: guest, executable: true}),
			Network: "none",
		}, func(string) {})
		if err != nil {
			return fmt.Errorf("add the guest to image %s: %w", base.Name, err)
		}
		return nil
	})
}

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
