package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

func setDevcontainer(p *Policy, f *file) (bool, error) {
	if err := replaceSource(p, f, f.Image.Devcontainer); err != nil {
		return true, err
	}
	p.Image.devcontainer = true
	name := f.resolve(f.Image.Devcontainer)
	spec, err := readDevcontainer(&p.Image, name)
	if err != nil {
		return true, err
	}
	p.Image.features = strings.Join(slices.Sorted(maps.Keys(spec.Features)), ", ")
	dockerfile := cmp.Or(spec.Build.Dockerfile, spec.DockerFile)
	if dockerfile == "" && spec.Image == "" {
		return true, fmt.Errorf(`names %s, which has neither "image" nor "build"; `+
			`Compose is not supported, so use image.name or image.dockerfile`, name)
	}
	if dockerfile == "" {
		p.Image.Name = spec.Image
		return true, nil
	}
	content, err := pinned(&p.Image, beside(name, dockerfile))
	if err != nil {
		return true, err
	}
	if strings.TrimSpace(content) == "" {
		return true, fmt.Errorf("leads to %s, which is empty", dockerfile)
	}
	p.Image.Dockerfile = content
	p.Image.Context = beside(name, cmp.Or(spec.Build.Context, spec.Context))
	p.Image.Target = spec.Build.Target
	p.Image.Args = spec.Build.Args
	return true, nil
}

// devcontainerSpec is the part of a devcontainer.json that counts.
// It is an alias, so that the decoder's errors name a field by its path alone.
type devcontainerSpec = struct {
	Image, DockerFile, Context string
	Features                   map[string]json.RawMessage
	Build                      struct {
		Dockerfile, Context, Target string
		Args                        map[string]string
	}
}

func readDevcontainer(image *Image, name string) (spec devcontainerSpec, _ error) {
	content, err := pinned(image, name)
	if err != nil {
		return spec, err
	}
	standard, err := hujson.Standardize([]byte(content))
	if err != nil {
		return spec, fmt.Errorf("names %s: %w", name, err)
	}
	if err := json.Unmarshal(standard, &spec); err != nil {
		return spec, fmt.Errorf("names %s: %w", name, err)
	}
	return spec, expandVariables(&spec, name)
}

// localVariable stands for one of the user's, with an optional default.
var localVariable = regexp.MustCompile(`\$\{(?:localEnv|env):[^:}]*(?::([^}]*))?\}`)

// expandVariables gives each of the user's variables its default. Its real value could be a secret, and a build has the network.
func expandVariables(spec *devcontainerSpec, name string) (err error) {
	project := filepath.Dir(name)
	for dir := project; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == ".devcontainer" {
			project = filepath.Dir(dir)
			break
		}
	}
	folders := strings.NewReplacer(
		"${localWorkspaceFolderBasename}", filepath.Base(project),
		"${localWorkspaceFolder}", project,
		"${containerWorkspaceFolderBasename}", filepath.Base(project),
		"${containerWorkspaceFolder}", "/workspaces/"+filepath.Base(project),
	)
	expand := func(value string) string {
		value = folders.Replace(localVariable.ReplaceAllString(value, "$1"))
		if strings.Contains(value, "${") {
			err = fmt.Errorf("names %s, whose image or build has %.100q, with a variable that Paddock does not know; "+
				"use image.name or image.dockerfile", name, value)
		}
		return value
	}
	build := &spec.Build
	fields := []*string{&spec.Image, &spec.DockerFile, &spec.Context, &build.Dockerfile, &build.Context, &build.Target}
	for _, field := range fields {
		*field = expand(*field)
	}
	for argument, value := range build.Args {
		build.Args[argument] = expand(value)
	}
	return err
}

// beside resolves a path that a devcontainer file gives.
func beside(devcontainer, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(devcontainer), name)
}
