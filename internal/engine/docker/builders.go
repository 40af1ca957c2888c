package docker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/versions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
)

// A plan says how a user's Dockerfile is built.
type plan struct {
	buildKit bool
	source   string
}

// A builder is the part of an engine that reads Dockerfiles.
type builder struct {
	name     string
	buildKit bool
	// lacks reports whether it would skip a feature, get it wrong, or fail only when it got there.
	lacks  func(feature) bool
	remedy string
}

// planBuild chooses the builder, and refuses a Dockerfile that it cannot build.
func (d *Engine) planBuild(ctx context.Context, b engine.Build, progress func(string)) (plan, error) {
	chosen := d.builderFor(b)
	source := b.Source
	frontend, _, _, named := parser.DetectSyntax([]byte(source))
	switch {
	case !named:
	case !isStandard(frontend) && !chosen.buildKit:
		return plan{}, fmt.Errorf("the Dockerfile names the frontend %s in its syntax line, which %s cannot run; %s",
			frontend, chosen.name, chosen.remedy)
	case !chosen.buildKit:
		source = withoutSyntaxLine(source) // Podman would miss the directives below it
	case !isStandard(frontend) || d.canGet(ctx, frontend):
		return plan{buildKit: true, source: source}, nil
	default:
		progress(frontend + " cannot be pulled, so the engine reads the Dockerfile itself")
		source = withoutSyntaxLine(source)
		chosen.remedy = "upgrade the engine, or let it pull " + frontend
	}
	features, err := featuresOf(source)
	if err != nil {
		return plan{}, err
	}
	if at := slices.IndexFunc(features, chosen.lacks); at >= 0 {
		return plan{}, fmt.Errorf("line %d of the Dockerfile uses %s, which %s cannot build; %s",
			features[at].line, features[at].name, chosen.name, chosen.remedy)
	}
	return plan{buildKit: chosen.buildKit, source: source}, nil
}

var fromImageID = text.Pattern(`(?im)^\s*FROM\s+(--\S+\s+)*sha256:[0-9a-f]+\b`)

func (d *Engine) builderFor(b engine.Build) builder {
	name := d.info.Name + " " + d.info.Version
	wanted, err := strconv.ParseBool(d.env.Get("DOCKER_BUILDKIT"))
	switch {
	case d.podman():
		return builder{name: name, lacks: d.buildahLacks, remedy: "upgrade Podman, build with Docker, or do without"}
	case err == nil && !wanted:
		return classicBuilder("unset DOCKER_BUILDKIT")
	case !slices.Contains([]string{"", "default", "host", "none"}, b.Network):
		return classicBuilder("BuildKit can, but joins no named network, so unset PADDOCK_BUILD_NETWORK or set it to host")
	case fromImageID().MatchString(b.Source) || strings.HasPrefix(b.Args["PADDOCK_BASE_IMAGE"], "sha256:"):
		return classicBuilder("BuildKit can, but finds no base image by its id, so name that image with `docker tag`")
	}
	remedy := "upgrade the engine, or start the Dockerfile with the line `# syntax=docker/dockerfile:1`"
	return builder{name: name, buildKit: true, lacks: d.buildKitLacks, remedy: remedy}
}

func classicBuilder(remedy string) builder {
	return builder{name: "Docker's classic builder", lacks: func(feature) bool { return true }, remedy: remedy}
}

// buildKitLacks goes by the API of the first Docker whose own BuildKit has a feature.
// BuildKit itself refuses any other flag that it does not know, by name and before it builds.
func (d *Engine) buildKitLacks(f feature) bool {
	since := map[string]string{"RUN --mount": "1.41", heredoc: "1.42", "RUN --network": "1.42", "COPY --link": "1.42"}
	return versions.LessThan(d.client.ClientVersion(), since[f.name])
}

// buildahLacks goes by the first Podman whose builder has a feature. It fails on any other flag that it does not know.
func (d *Engine) buildahLacks(f feature) bool {
	since := map[string]string{heredoc: "4.8", "RUN --network": "4.5", "COPY --link": "5.6", "ADD --link": "5.6"}
	return versions.LessThan(d.info.Version, since[f.name])
}

// isStandard reports whether a frontend is a release of the one that BuildKit has built in.
func isStandard(frontend string) bool {
	named, err := reference.ParseNormalizedNamed(frontend)
	return err == nil && reference.FamiliarName(named) == "docker/dockerfile"
}

// canGet reports whether the engine has an image, or reaches it in its registry.
func (d *Engine) canGet(ctx context.Context, name string) bool {
	if _, err := d.Image(ctx, name); err == nil {
		return true
	}
	login, err := d.credentialsFor(name)
	if err != nil {
		return false
	}
	_, err = d.client.DistributionInspect(ctx, name, login)
	return err == nil
}
