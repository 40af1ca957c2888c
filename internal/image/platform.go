package image

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// A platform is what all the images of one sandbox are pulled and built for.
type platform struct {
	// name is empty if the user has chosen none.
	name string
	// arch is the images' architecture, and native the engine's.
	arch, native string
}

func (s *Store) platformOf(p policy.Policy) (platform, error) {
	native := s.engine.Info().Arch
	name := cmp.Or(p.Image.Platform, s.env.Get("DOCKER_DEFAULT_PLATFORM"))
	if name == "" {
		return platform{arch: native, native: native}, nil
	}
	alone := policy.Default()
	alone.Image.Platform = name
	err := alone.Validate()
	if err != nil && p.Image.Platform == "" {
		err = fmt.Errorf("DOCKER_DEFAULT_PLATFORM, the default of %w", err)
	}
	if err != nil {
		return platform{}, err
	}
	return platform{name: name, arch: strings.Split(name, "/")[1], native: native}, nil
}

// Arch returns the architecture of the policy's image, as GOARCH.
func (s *Store) Arch(p policy.Policy) (string, error) {
	chosen, err := s.platformOf(p)
	return chosen.arch, err
}

// check refuses an image for another architecture.
func (p platform) check(image engine.Image) error {
	if image.Arch == p.arch || image.Arch == "" {
		return nil
	}
	return fmt.Errorf(`image %s is for linux/%s, not for linux/%s; `+
		`set image.platform = "linux/%[2]s" in the policy, or pull or build the image with --platform linux/%[3]s`,
		image.Name, image.Arch, p.arch)
}

// Engines tell these two causes only in words.
var (
	lacksPlatform = text.Pattern(`no matching manifest|no match for platform|no image found in (manifest list|image index)|` +
		`does not (match|provide) the specified platform`)
	cannotRun = text.Pattern(`(?i)exec format error`)
)

// explains reports whether the platform is why a pull or a build failed.
func (p platform) explains(err error) bool { return err != nil && p.remedy(err) != "" }

// explain adds the remedy to such an error, and passes any other through.
func (p platform) explain(err error) error {
	if !p.explains(err) {
		return err
	}
	return fmt.Errorf("%w\n%s", err, p.remedy(err))
}

func (p platform) remedy(err error) string {
	switch {
	case lacksPlatform().MatchString(err.Error()):
		return fmt.Sprintf("The image does not exist for linux/%s. Choose another, or set image.platform in the policy "+
			"to one that `docker manifest inspect` lists for it", p.arch)
	case cannotRun().MatchString(err.Error()) && p.arch != p.native:
		return fmt.Sprintf("The engine is for linux/%s, and cannot run programs for linux/%s. Turn on its emulation "+
			"(Rosetta or QEMU; on Linux, install qemu-user-static), or change image.platform", p.native, p.arch)
	}
	return ""
}

// otherVariant returns the chosen platform's variant of an image that the engine has for another.
// An engine that keeps several variants under one name shows only its own, so the chosen one gets a name to itself.
func (r resolver) otherVariant(ctx context.Context, found engine.Image) (engine.Image, error) {
	name := Name("variant", found.ID, r.platform.name)
	title := "Pulling " + found.Name + " for " + r.platform.name
	return r.ensure(ctx, name, title, func(ctx context.Context, progress func(string)) error {
		if err := r.engine.Pull(ctx, found.Name, r.platform.name, progress); err != nil {
			return fmt.Errorf("%w. The pull for %s failed: %w", r.platform.check(found), r.platform.name, err)
		}
		// Only BuildKit chooses among the variants, so this goes the way of a user's Dockerfile.
		source := fmt.Sprintf("FROM %s\nLABEL paddock.platform=%s\n", found.Name, r.platform.name)
		build := engine.Build{
			Name:     name,
			Context:  archive(file{name: "Dockerfile", content: []byte(source)}),
			Source:   source,
			Network:  "none",
			Platform: r.platform.name,
		}
		return r.platform.explain(r.engine.Build(ctx, build, progress))
	})
}
