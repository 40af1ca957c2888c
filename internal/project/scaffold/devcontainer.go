package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/paddock/paddock/internal/text"
)

// A devcontainer is the part of a devcontainer.json that counts.
type devcontainer struct {
	Image, DockerFile, Context string
	Build                      struct {
		Dockerfile, Context, Target string
		Args                        map[string]string
	}
	Features map[string]json.RawMessage
	// DockerComposeFile is a path, or a list of them.
	DockerComposeFile json.RawMessage
}

// devcontainerFile returns the path of the project's, or "".
func devcontainerFile(top folder) string {
	files := top.existing(".devcontainer/devcontainer.json", ".devcontainer.json")
	return cmp.Or(append(files, top.glob(".devcontainer/*/devcontainer.json")...)...)
}

// useDevcontainer takes the image from the project's devcontainer, unless that cannot work or has no advantage.
func (p *plan) useDevcontainer(top folder) bool {
	file := devcontainerFile(top)
	if file == "" {
		return false
	}
	spec := decode[devcontainer](top, file)
	features := slices.Sorted(maps.Keys(spec.Features))
	inputs, objection := spec.inputs(top.sub(path.Dir(file)))
	switch {
	case top.unread[file] != nil:
		objection = "it cannot be read"
	case objection != "":
	case p.image != "" && slices.ContainsFunc(features, languageFeature().MatchString):
		objection = "it gets a toolchain from a feature"
	case p.image != "" && stockImage().MatchString(spec.Image):
		objection = "its image adds only an editor's tools to the language's own"
	case p.image != "" && slices.Contains(inputs, "."):
		objection = "its Dockerfile copies the whole project, so each edit would build it again"
	}
	if len(features) > 0 {
		p.notes = append(p.notes, "The devcontainer's features are left out: "+text.Line(strings.Join(features, ", "), 500)+
			". Add what the tests need of them to image.toolchains or image.setup.")
	}
	if objection != "" {
		p.notes = append(p.notes, "The image is not taken from "+file+", since "+objection+".")
		return false
	}
	p.devcontainer = file
	p.Inputs = unique(append(p.Inputs, inputs...))
	return true
}

var (
	languageFeature = text.Pattern(`/(go|node|python|rust|java|bun|uv|poetry|pnpm|maven|gradle)[\w-]*(:[\w.]+)?$`)
	stockImage      = text.Pattern(`/devcontainers/`)
	// knownVariable is one that a policy expands.
	knownVariable = text.Pattern(`\$\{((localEnv|env):[^}]*|(local|container)WorkspaceFolder(Basename)?)\}`)
)

// inputs returns the globs for the files that its build copies, or else says why it cannot be used. The file lies in f.
func (d devcontainer) inputs(f folder) (globs []string, objection string) {
	dockerfile := cmp.Or(d.Build.Dockerfile, d.DockerFile)
	values := slices.AppendSeq([]string{d.Image, d.Build.Target}, maps.Values(d.Build.Args))
	context := cmp.Or(d.Build.Context, d.Context)
	base := f.sub(context)
	if rest, fromTop := strings.CutPrefix(context, "${localWorkspaceFolder}"); fromTop {
		base = f.top().sub("./" + rest)
	}
	switch {
	case dockerfile == "" && d.Image == "" && d.DockerComposeFile != nil:
		return nil, "it is made with Compose"
	case strings.Contains(knownVariable().ReplaceAllString(strings.Join(values, " "), ""), "${"):
		return nil, "it has a variable that only an editor can fill in"
	case dockerfile == "" && (d.Image == "" || first(`^(\$\{\w+:[^:}]*\})$`, d.Image) != ""):
		return nil, "it names no image"
	case dockerfile == "":
		return nil, ""
	case strings.HasPrefix(base.dir, "..") || path.IsAbs(context) || strings.Contains(base.dir, "${"):
		return nil, "its build's context lies outside the project"
	}
	parsed, err := parser.Parse(strings.NewReader(f.read(dockerfile)))
	if err != nil {
		return nil, "its Dockerfile is missing or cannot be read"
	}
	for _, instruction := range parsed.AST.Children {
		for _, source := range copiedBy(instruction) {
			// A variable could stand for any name.
			glob := base.path(buildVariable().ReplaceAllString(source, "*"))
			isPattern := strings.ContainsAny(glob, "*?[")
			if !isPattern && glob != "." && len(f.top().inputs(glob)) == 0 {
				return nil, "its Dockerfile copies " + text.Line(glob, 200) + ", which is missing, hidden or ignored by git"
			}
			globs = append(globs, glob)
		}
	}
	return globs, ""
}

var buildVariable = text.Pattern(`\$\{[^}]*\}|\$\w+`)

// copiedBy returns the paths that an instruction takes from the build's context.
func copiedBy(instruction *parser.Node) (sources []string) {
	for _, flag := range instruction.Flags {
		if strings.HasPrefix(flag, "--from=") {
			return nil
		}
		isBind := strings.Contains(flag, "type=bind") || !strings.Contains(flag, "type=")
		if strings.HasPrefix(flag, "--mount=") && isBind && !strings.Contains(flag, "from=") {
			sources = append(sources, cmp.Or(first(`[=,](?:source|src)=([^,]+)`, flag), "."))
		}
	}
	if command := strings.ToUpper(instruction.Value); command != "COPY" && command != "ADD" {
		return sources
	}
	// The last word is the destination.
	for word := instruction.Next; word != nil && word.Next != nil; word = word.Next {
		if first(`(://|^<<|^git@)`, word.Value) == "" {
			sources = append(sources, strings.Trim(word.Value, `"`))
		}
	}
	return sources
}
