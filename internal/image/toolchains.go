package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/engine"
)

// withToolchains adds /usr/local of other images, which is where the official ones for languages keep their tools.
func (r resolver) withToolchains(ctx context.Context, base engine.Image, names []string) (engine.Image, error) {
	var stages, copies strings.Builder
	own := variablesOf(base)
	added := map[string]string{"PATH": own["PATH"]}
	for i, name := range names {
		other, err := r.pulled(ctx, name)
		if err != nil {
			return engine.Image{}, fmt.Errorf("image.toolchains: %w", err)
		}
		fmt.Fprintf(&stages, "FROM %s AS toolchain%d\n", other.ID, i)
		fmt.Fprintf(&copies, "COPY --from=toolchain%d /usr/local /usr/local\n", i)
		for variable, value := range variablesOf(other) {
			if variable == "PATH" {
				added["PATH"] = joinPaths(added["PATH"], value)
			} else if _, isOwn := own[variable]; !isOwn {
				added[variable] = value
			}
		}
	}
	dockerfile := stages.String() + "FROM " + base.ID + "\n" + copies.String()
	for _, variable := range slices.Sorted(maps.Keys(added)) {
		// Such a variable could end the instruction.
		if !strings.ContainsAny(variable, " \t\r\n'\"$\\") && !strings.ContainsAny(added[variable], "'\r\n") {
			dockerfile += fmt.Sprintf("ENV %s='%s'\n", variable, added[variable])
		}
	}
	name := Name("toolchains", dockerfile, r.platform.arch)
	title := "Adding the tools of " + strings.Join(names, " and ")
	return r.ensure(ctx, name, title, func(ctx context.Context, progress func(string)) error {
		content := archive(file{name: "Dockerfile", content: []byte(dockerfile)})
		build := engine.Build{Name: name, Context: content, Network: "none", Platform: r.platform.name}
		if err := r.engine.Build(ctx, build, progress); err != nil {
			return fmt.Errorf("image.toolchains: %w\nEach of those images must have its tools in /usr/local", err)
		}
		return nil
	})
}

const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func variablesOf(image engine.Image) map[string]string {
	variables := map[string]string{"PATH": usualPath}
	for _, entry := range image.Env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}

// joinPaths puts in front of a PATH the directories that only another has.
func joinPaths(own, other string) string {
	dirs := strings.Split(own, ":")
	further := slices.DeleteFunc(strings.Split(other, ":"), func(dir string) bool { return slices.Contains(dirs, dir) })
	return strings.Join(append(further, dirs...), ":")
}
