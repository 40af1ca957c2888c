package scaffold

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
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
		// On a copy, since it would add to go.sum what the tests must find missing there.
		reinstall: `copy=$(mktemp -d) && cp go.* "$copy" && go mod download -modfile="$copy/go.mod"`,
		inputs:    f.top().inputs("**/go.work", "**/go.work.sum", "**/go.mod", "**/go.sum"),
		caches:    []string{"/cache"},
		shallow:   true,
		// GOPATH has the modules, and what "go get" notes about their checksums.
		env: map[string]string{"GOPATH": "/cache/go", "GOCACHE": "/cache/go/build", "GOTOOLCHAIN": "auto"},
	}
	if f.has("vendor/modules.txt") {
		p.install = nil
		p.reinstall = "go list -mod=vendor -m"
	}
	command := "go test" + f.testRun("go").options("go test", `\s(-short|-tags[ =][\w,]+|-p[ =]1)\b`)
	p.test = command + " ./..."
	p.leaveOutGoSuites(f, command)
	p.preparations = embeddedBuilds(f)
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
	p.reinstall = "go mod download"
	p.test = command + each("", patterns)
	p.shallow = false
	return p, true
}

// goVersion returns the highest that the project's modules name. An old one predates what their dependencies need.
// It names the patch release if they do, since an engine may have an older image under the shorter tag.
func goVersion(f folder) string {
	manifests := slices.Concat(f.top().glob("**/go.work"), f.top().glob("**/go.mod"))
	manifests = slices.DeleteFunc(manifests, func(name string) bool {
		return slices.ContainsFunc(strings.Split(name, "/"), isSideDir)
	})
	versions := every(`(?m)^(?:toolchain\s+go|go\s+)(1\.(?:2[1-9]|[3-9]\d)(?:\.[1-9]\d*)?)`, f.top().readAll(manifests...))
	byNumber := func(a, b string) int { return semver.Compare("v"+a, "v"+b) }
	return slices.MaxFunc(append(versions, "1"), byNumber)
}

// leaveOutGoSuites keeps from the command the directories at the top whose tests start containers or a browser.
func (p *part) leaveOutGoSuites(f folder, command string) {
	var dirs []string
	for _, file := range f.glob("{e2e,test,tests,integration,acceptance}/**/*.go") {
		content := f.read(file)
		needsMore := first(`(/testcontainers-go|/dockertest|/playwright-go|/chromedp|/go-rod/)`, content) != ""
		if needsMore && !strings.Contains(content, "//go:build") {
			dirs = append(dirs, first(`^(\w+)`, file))
		}
	}
	dirs = unique(dirs)
	if len(dirs) > 0 {
		p.test = fmt.Sprintf(`%s $(go list -e ./... | grep -vE "^$(go list -m)/(%s)(/|$)")`, command, strings.Join(dirs, "|"))
		p.notes = append(p.notes, "verify leaves out the Go tests in "+strings.Join(dirs, " and ")+
			", since they start containers or a browser.")
	}
}

// embeddedBuilds returns the builds of the Node packages whose output the module embeds, and git does not have.
func embeddedBuilds(f folder) (builds []preparation) {
	for _, manifest := range f.glob("{,*/,*/*/}package.json") {
		web := f.sub(path.Dir(manifest))
		top := decode[nodePackage](web, "package.json")
		if top.Scripts["build"] == "" {
			continue
		}
		// The Go file lies in the package, or beside it.
		for _, near := range []folder{web, web.sub("..")} {
			patterns := every(`(?m)^//go:embed (?:all:)?([\w./*-]+)`, near.readAll(near.glob("*.go")...))
			isMissing := func(pattern string) bool { return len(near.glob(pattern+"{,/**}")) == 0 }
			if slices.ContainsFunc(patterns, isMissing) {
				command := findNodeManager(web, top).run + "build"
				builds = append(builds, preparation{dir: web.dir, command: command, reach: command})
				break
			}
		}
	}
	return builds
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
