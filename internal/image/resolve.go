package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Resolve returns an image that holds the policy's, its setup and Paddock's guest. It pulls and builds
// what is missing, and tells progress, which may be nil.
func (s *Store) Resolve(ctx context.Context, p policy.Policy, progress func(line string)) (engine.Image, error) {
	resolved, err := s.ResolveProject(ctx, p, progress)
	return resolved.Image, err
}

// Resolved is a project's image, and how that stands to the project.
type Resolved struct {
	engine.Image
	// Lag is how the inputs differ from those that the image was built from. It is empty unless a delegate has changed one.
	Lag Lag
	// Registries are those that the inputs named when the user last agreed to them.
	Registries []wire.Registry
}

// ResolveProject is Resolve with all that a sandbox must know of the image.
func (s *Store) ResolveProject(ctx context.Context, p policy.Policy, progress func(line string)) (Resolved, error) {
	return resolver{Store: s, progress: progress, sharesTools: true}.resolve(ctx, p)
}

// ResolveScratch is for a sandbox that runs as the image's own users. Their home directories stay as closed as they are.
func (s *Store) ResolveScratch(ctx context.Context, p policy.Policy, progress func(line string)) (Resolved, error) {
	return resolver{Store: s, progress: progress}.resolve(ctx, p)
}

// A resolver is one call of Resolve.
type resolver struct {
	*Store
	progress func(line string)
	// sharesTools gives the sandbox's user the tools of the image's users.
	sharesTools bool
	platform    platform
}

func (r resolver) resolve(ctx context.Context, p policy.Policy) (resolved Resolved, _ error) {
	inputs, err := readInputs(r.env, p)
	if err != nil {
		return resolved, err
	}
	r.platform, err = r.platformOf(p)
	if err != nil {
		return resolved, err
	}
	made, err := r.make(ctx, p, inputs)
	if _, isUnseen := errors.AsType[unseenWorkError](err); isUnseen {
		made, resolved, err = r.lastApproved(ctx, p, inputs, err)
	} else if err == nil {
		resolved.Registries, err = r.remember(p, inputs, made)
	}
	if err != nil {
		return resolved, err
	}
	if !r.sharesTools {
		made.toolOwner = ""
	}
	resolved.Image, err = r.withGuest(ctx, made.image, made.toolOwner, p)
	return resolved, err
}

// A madeImage is all that a policy asks for, without the guest.
type madeImage struct {
	image engine.Image
	// toolOwner is the user of the image that it started from.
	toolOwner string
}

func (r resolver) make(ctx context.Context, p policy.Policy, inputs inputFiles) (made madeImage, err error) {
	made.image, err = r.base(ctx, p, inputs)
	if err != nil {
		return made, blame("image.name", err)
	}
	if err := r.platform.check(made.image); err != nil {
		return made, err
	}
	made.toolOwner = cmp.Or(made.image.User, "0")
	if len(p.Image.Toolchains) > 0 {
		made.image, err = r.withToolchains(ctx, made.image, p.Image.Toolchains)
		if err != nil {
			return made, blame("image.toolchains", err)
		}
	}
	if len(p.Image.Setup) > 0 {
		made.image, err = r.setUp(ctx, made.image, p, inputs)
	}
	return made, blame("image.setup", err)
}

// base returns the image that the policy starts from.
func (r resolver) base(ctx context.Context, p policy.Policy, inputs inputFiles) (engine.Image, error) {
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
		err := r.engine.Pull(ctx, name, r.platform.name, progress)
		if err != nil && !r.platform.explains(err) {
			return fmt.Errorf("image %s is not on the engine and could not be pulled: %w; "+
				"check the name, or run `docker login` or `docker pull`", name, err)
		}
		return r.platform.explain(err)
	})
	if err != nil {
		return image, err
	}
	if image.OS != "linux" {
		return image, fmt.Errorf("image %s is for %s; choose a Linux image", name, image.OS)
	}
	if r.platform.name != "" && image.Arch != r.platform.arch {
		return r.otherVariant(ctx, image)
	}
	return image, r.platform.check(image)
}

var baseArgument = regexp.MustCompile(`(?m)^ARG BASE=(\S+)`)

// earlierBase serves as well as the one in the Dockerfile. An engine that has only this one need not reach a registry.
const earlierBase = "debian:bookworm-slim"

// defaultBase names the base of the default image.
func (r resolver) defaultBase(ctx context.Context, usual string) string {
	has := func(name string) bool {
		_, err := r.engine.Image(ctx, name)
		return err == nil
	}
	if chosen := r.env.Get("PADDOCK_BASE_IMAGE"); chosen != "" {
		return chosen
	}
	if !has(usual) && has(earlierBase) {
		return earlierBase
	}
	return usual
}

func (r resolver) defaultImage(ctx context.Context) (engine.Image, error) {
	dockerfile, err := fs.ReadFile(paddock.Source(), "Dockerfile.sandbox")
	if err != nil {
		return engine.Image{}, err
	}
	base, err := r.pulled(ctx, r.defaultBase(ctx, string(baseArgument.FindSubmatch(dockerfile)[1])))
	if err != nil {
		return base, err
	}
	name := Name("default", base.ID, string(dockerfile), r.platform.arch)
	return r.ensure(ctx, name, "Building the default image, once", func(ctx context.Context, progress func(string)) error {
		err := r.buildOnline(ctx, engine.Build{
			Name:     name,
			Context:  archive(file{name: "Dockerfile", content: dockerfile}),
			Args:     map[string]string{"BASE": base.ID},
			Platform: r.platform.name,
		}, progress)
		if err != nil && !r.platform.explains(err) {
			return fmt.Errorf("build the default image: %w\n"+
				"If builds have no network here, set PADDOCK_BUILD_NETWORK=host; or name an image in PADDOCK_IMAGE", err)
		}
		return r.platform.explain(err)
	})
}

// withGuest adds the guest. ToolOwner is the image's user, whose tools and root's the sandbox gets, or "" for none.
func (r resolver) withGuest(
	ctx context.Context, base engine.Image, toolOwner string, p policy.Policy,
) (engine.Image, error) {
	caches, err := cacheSources(p.Image)
	if err != nil {
		return engine.Image{}, err
	}
	info := r.engine.Info()
	install := append([]string{wire.GuestPath, "install", strconv.Itoa(info.UID), strconv.Itoa(info.GID), toolOwner}, caches...)
	dockerfile := fmt.Sprintf("FROM %s\nUSER 0\nCOPY guest %s\nRUN %s\n", base.ID, wire.GuestPath, jsonx.Raw(install))
	// Podman leaves the image's file in place in a container that has no network.
	if info.Name == "Podman" {
		dockerfile += "COPY resolv.conf /etc/resolv.conf\n"
	}
	// A test that reaches for the sources that setup had must fail, and not pass on an old copy.
	if HasSetUpSources(p.Image) {
		removal := append([]string{wire.GuestPath, "clear"}, caches...)
		dockerfile += fmt.Sprintf("WORKDIR /\nRUN %s\n", jsonx.Raw(removal))
	}
	if p.Packages {
		dockerfile += fmt.Sprintf("RUN %s\n", jsonx.Raw([]string{wire.GuestPath, "registries"}))
	}
	name := Name("sandbox", dockerfile, r.guestVersion(), r.platform.arch)
	return r.ensure(ctx, name, "Adding the guest to "+base.Name+", once", func(ctx context.Context, progress func(string)) error {
		guest, err := r.guestBinary(ctx, r.platform.arch, progress)
		if err != nil {
			return err
		}
		content := archive(
			file{name: "Dockerfile", content: []byte(dockerfile)},
			file{name: "guest", content: guest, executable: true},
			file{name: "resolv.conf", content: []byte("nameserver " + wire.Resolver + "\n")},
		)
		build := engine.Build{Name: name, Context: content, Network: "none", Platform: r.platform.name}
		if err := r.engine.Build(ctx, build, func(string) {}); err != nil {
			return fmt.Errorf("add the guest to image %s: %w", base.Name, r.platform.explain(err))
		}
		return nil
	})
}

// A file is a member of a build's context.
type file struct {
	name       string
	content    []byte
	executable bool
	// link, if set, makes it a symlink with that target.
	link string
}

// fileTime is the same for every build, and late enough for a zip archive, such as a Python wheel.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func archive(files ...file) io.Reader {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	// Writes to memory, of the announced size, cannot fail.
	for _, f := range files {
		if f.link != "" {
			target := filepath.ToSlash(f.link)
			_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: f.name, Linkname: target, Mode: 0o777})
			continue
		}
		mode := int64(0o644)
		if f.executable {
			mode = 0o755
		}
		_ = w.WriteHeader(&tar.Header{Name: f.name, Mode: mode, Size: int64(len(f.content)), ModTime: fileTime})
		_, _ = w.Write(f.content)
	}
	_ = w.Close()
	return &buffer
}

// ResolveService returns the image of a service as it was pulled, and that image with the guest.
func (s *Store) ResolveService(
	ctx context.Context, name, platform string, progress func(line string),
) (own, built engine.Image, err error) {
	r := resolver{Store: s, progress: progress}
	r.platform, err = s.platformOf(policy.Policy{Image: policy.Image{Platform: platform}})
	if err != nil {
		return own, built, err
	}
	own, err = r.pulled(ctx, name)
	if err != nil {
		return own, built, err
	}
	built, err = r.withGuest(ctx, own, "", policy.Policy{})
	return own, built, err
}

// A KeyError is a failure that the policy's key with that name can mend.
type KeyError struct {
	Key string
	error
}

func (e KeyError) Unwrap() error { return e.error }

// A guestError is a failure to compile the guest, which no key of the policy can mend.
type guestError struct{ error }

func (e guestError) Unwrap() error { return e.error }

// blame marks an error, if there is one that the policy can have caused.
func blame(key string, err error) error {
	if err == nil || errors.As(err, new(guestError)) {
		return err
	}
	return KeyError{Key: key, error: err}
}
