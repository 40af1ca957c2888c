package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// setUp returns the base with image.setup run on top of it.
func (r resolver) setUp(ctx context.Context, base engine.Image, p policy.Policy, inputs []file) (engine.Image, error) {
	files, identity := buildContext(inputs, p.Image.Dir, "inputs/")
	dockerfile := fmt.Sprintf("FROM %s\nUSER 0\nWORKDIR %s\n", base.ID, wire.SetupDir)
	if len(files) > 0 || p.Image.Sources {
		dockerfile += "COPY inputs/ ./\n"
	}
	// As arguments in JSON, no value or command can become an instruction.
	run := []string{"env"}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		run = append(run, name+"="+p.Env[name])
	}
	for _, command := range p.Image.Setup {
		dockerfile += fmt.Sprintf("RUN %s\n", jsonx.Raw(slices.Concat(run, []string{"sh", "-ec", command})))
	}
	if p.Image.Sources {
		identity = append(identity, "with sources")
	}
	name := Name("setup", append(identity, dockerfile, r.platform.arch)...)
	title := "Running image.setup: " + strings.Join(p.Image.Setup, "; ")
	return r.ensure(ctx, name, title, func(ctx context.Context, progress func(string)) error {
		all, err := withSources(r.env, p, inputs)
		if err != nil {
			return err
		}
		files, _ := buildContext(all, p.Image.Dir, "inputs/")
		err = r.engine.Build(ctx, engine.Build{
			Name:     name,
			Context:  archive(append(files, file{name: "Dockerfile", content: []byte(dockerfile)})...),
			Network:  r.env.Get("PADDOCK_BUILD_NETWORK"),
			Platform: r.platform.name,
		}, progress)
		if err != nil && !r.platform.explains(err) && p.Image.Sources {
			return fmt.Errorf("image.setup: %w", err)
		}
		if err != nil && !r.platform.explains(err) {
			return fmt.Errorf("image.setup: %w\nIt has only the files in image.inputs that are not hidden", err)
		}
		return r.platform.explain(err)
	})
}
