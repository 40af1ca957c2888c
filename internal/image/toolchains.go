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
)

// withToolchains adds the tools of other images. The official ones for languages keep those in /usr/local,
// or for Java in the directories that their variables name. The libraries that the tools need come along, if the base lacks them.
func (r resolver) withToolchains(ctx context.Context, base engine.Image, names []string) (engine.Image, error) {
	recipe := toolchainRecipe{own: variablesOf(base)}
	recipe.added = map[string]string{"PATH": recipe.own["PATH"]}
	for i, name := range names {
		other, err := r.pulled(ctx, name)
		if err != nil {
			return engine.Image{}, fmt.Errorf("image.toolchains: %w", err)
		}
		recipe.add(fmt.Sprint("toolchain", i), other)
	}
	dockerfile := recipe.dockerfile(base)
	name := Name("toolchains", dockerfile, r.platform.arch)
	title := "Adding the tools of " + strings.Join(names, " and ")
	return r.ensure(ctx, name, title, func(ctx context.Context, progress func(string)) error {
		guest, err := r.guestBinary(ctx, r.platform.arch, progress)
		if err != nil {
			return err
		}
		content := archive(
			file{name: "Dockerfile", content: []byte(dockerfile)},
			file{name: "guest", content: guest, executable: true},
		)
		build := engine.Build{Name: name, Context: content, Network: "none", Platform: r.platform.name}
		if err := r.engine.Build(ctx, build, progress); err != nil {
			return fmt.Errorf("image.toolchains: %w\nEach of those images must have its tools in /usr/local", err)
		}
		return nil
	})
}

// A toolchainRecipe is the Dockerfile that adds them, as it is being written.
type toolchainRecipe struct {
	// own holds the base's variables, and added those that the result gets.
	own, added     map[string]string
	stages, copies string
}

// librariesDir holds the libraries on their way from one image to the other.
const librariesDir = "/.paddock/libraries"

// javaHomes are the variables that name the directories of Java's tools.
var javaHomes = []string{"JAVA_HOME", "MAVEN_HOME", "GRADLE_HOME"}

func (t *toolchainRecipe) add(stage string, other engine.Image) {
	t.stages += fmt.Sprintf("FROM %s AS %s\nUSER 0\nCOPY guest %s\nRUN %s\n",
		other.ID, stage, wire.GuestPath, jsonx.Raw([]string{wire.GuestPath, "collect", librariesDir}))
	copyDir := func(from, to string) {
		t.copies += fmt.Sprintf("COPY --from=%s %s\n", stage, jsonx.Raw([]string{from, to}))
	}
	copyDir("/usr/local", "/usr/local")
	copyDir(librariesDir, librariesDir)
	theirs := variablesOf(other)
	for _, variable := range javaHomes {
		home := theirs[variable]
		switch {
		case home == "" || strings.HasPrefix(home, "/usr/local/"):
		case t.own[variable]+t.added[variable] == "":
			copyDir(home, home)
			theirs["PATH"] = home + "/bin:" + theirs["PATH"]
		case variable == "JAVA_HOME":
			copyDir(home, "/usr/lib/jvm/"+stage) // where Gradle and Maven look for a further JDK
		}
	}
	for variable, value := range theirs {
		_, isOwn := t.own[variable]
		isTaken := slices.Contains(javaHomes, variable) && t.added[variable] != ""
		if variable == "PATH" {
			t.added["PATH"] = joinPaths(t.added["PATH"], value)
		} else if !isOwn && !isTaken {
			t.added[variable] = value
		}
	}
}

func (t *toolchainRecipe) dockerfile(base engine.Image) string {
	dockerfile := fmt.Sprintf("%sFROM %s\nUSER 0\nCOPY guest %s\n%sRUN %s\n",
		t.stages, base.ID, wire.GuestPath, t.copies, jsonx.Raw([]string{wire.GuestPath, "adopt", librariesDir}))
	for _, variable := range slices.Sorted(maps.Keys(t.added)) {
		// Such a variable could end the instruction.
		if !strings.ContainsAny(variable, " \t\r\n'\"$\\") && !strings.ContainsAny(t.added[variable], "'\r\n") {
			dockerfile += fmt.Sprintf("ENV %s='%s'\n", variable, t.added[variable])
		}
	}
	return dockerfile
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
