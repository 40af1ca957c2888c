package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// goRecipe is for a Go module, or a workspace of them.
type goRecipe struct{}

func (goRecipe) plan(f folder) (part, bool) {
	if !f.has("go.mod", "go.work") {
		return part{}, false
	}
	p := part{
		name:    "a Go module",
		images:  []toolchain{{language: "go", image: "golang:" + goVersion(f), need: portable}},
		install: []string{"go mod download"},
		inputs:  f.top().inputs("**/go.work", "**/go.work.sum", "**/go.mod", "**/go.sum"),
		caches:  []string{"/cache"},
		env:     map[string]string{"GOMODCACHE": "/cache/go/modules", "GOCACHE": "/cache/go/build"},
		test:    "go test ./...",
		shallow: true,
	}
	if f.has("vendor/modules.txt") {
		p.install = nil
	}
	p.hasTests = hasGoTests(f)
	if !f.has("go.work") {
		return p, true
	}
	// In a workspace too, "./..." stays within one module.
	var patterns []string
	for _, dir := range every(`(?m)^\s*(?:use\s+)?"?(\.?[\w./-]+)"?\s*(?://.*)?$`, f.read("go.work")) {
		if module := f.sub(dir); module.has("go.mod") {
			patterns = append(patterns, "./"+path.Join(dir, "..."))
			p.hasTests = p.hasTests || hasGoTests(module)
		}
	}
	p.name = "a Go workspace"
	p.test = "go test" + each("", patterns)
	p.shallow = false
	return p, true
}

// goVersion returns the highest that the project's modules name. An old one predates what their dependencies need.
func goVersion(f folder) string {
	manifests := slices.Concat(f.top().glob("**/go.work"), f.top().glob("**/go.mod"))
	manifests = slices.DeleteFunc(manifests, func(name string) bool {
		return slices.ContainsFunc(strings.Split(name, "/"), isSideDir)
	})
	versions := every(`(?m)^(?:toolchain\s+go|go\s+)(1\.(?:2[1-9]|[3-9]\d))`, f.top().readAll(manifests...))
	return cmp.Or(slices.Max(append(versions, "")), "1")
}

// hasGoTests leaves out the modules that lie within this one.
func hasGoTests(module folder) bool {
	return module.has("go.mod") && slices.ContainsFunc(module.glob("**/*_test.go"), func(test string) bool {
		for dir := path.Dir(test); dir != "."; dir = path.Dir(dir) {
			if module.has(dir+"/go.mod") || path.Base(dir) == "testdata" {
				return false
			}
		}
		return true
	})
}
