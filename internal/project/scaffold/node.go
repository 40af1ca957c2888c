package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/text"
)

// nodeRecipe is for a package.json, or a workspace of them, under npm, pnpm, Yarn or Bun.
type nodeRecipe struct{}

// A nodePackage is the part of a package.json that counts. The raw fields have several forms.
type nodePackage struct {
	PackageManager                string
	Scripts                       map[string]string
	Dependencies, DevDependencies map[string]string
	Volta                         struct{ Node string }
	Engines, Workspaces           json.RawMessage
	Main, Module, Bin, Exports    json.RawMessage
}

func (nodeRecipe) plan(f folder) (part, bool) {
	if !f.has("package.json") {
		return part{}, false
	}
	top := decode[nodePackage](f, "package.json")
	members := workspaceMembers(f, top)
	manager := findNodeManager(f, top)
	p := part{
		name:   "a Node project with " + manager.name,
		images: []toolchain{{language: "node", image: "node:" + nodeVersion(f, top), need: portable}},
		tools:  manager.tools,
		// Scripts that install git's hooks fail outside a repository.
		install: []string{"git init -q && " + skipBrowsers(f) + manager.install},
		sources: true,
		inputs:  f.inputs(append([]string{"package.json", ".npmrc", "patches"}, manager.inputs...)...),
		caches:  []string{literalGlob(f.path("node_modules"))},
		// CI keeps a runner from watching for edits, and would turn colours on.
		env: map[string]string{"CI": "true", "NO_COLOR": "1", "npm_config_update_notifier": "false"},
	}
	maps.Copy(p.env, manager.env)
	for _, glob := range memberGlobs(members) {
		p.inputs = append(p.inputs, f.inputs(glob+"/package.json")...)
		p.caches = append(p.caches, path.Join(literalGlob(f.dir), glob, "node_modules"))
	}
	// Package managers copy such a dependency, and do not link it.
	for _, dir := range every(`"file:([^"]+)"`, f.read("package.json")) {
		p.inputs = append(p.inputs, f.inputs(literalGlob(dir))...)
	}
	p.test = nodeTest(f, top, members, manager)
	p.hasTests = p.test != "" && slices.ContainsFunc(f.below(), nodeTestFile().MatchString)
	if build := nodeBuild(f, top, members, manager); build != "" && p.test != "" {
		p.test = build + " && " + p.test
	}
	return p, true
}

var nodeTestFile = text.Pattern(`(?i)(^|[/._-])(tests?|specs?)([/._-].*)?\.([cm]?[jt]sx?|coffee)$`)

func nodeVersion(f folder, top nodePackage) string {
	pinned := cmp.Or(
		f.find(".nvmrc", `^\s*v?(\d+)`),
		f.find(".node-version", `^\s*v?(\d+)`),
		f.pinned("nodejs|node", `\d+`),
		first(`^(\d+)`, top.Volta.Node),
	)
	if pinned != "" {
		return pinned
	}
	// Only a range with an end rules out the current release.
	wanted := first(`"node"\s*:\s*"([^"]*)"`, string(top.Engines))
	majors := every(`(?:^|[\s^~|v]|>=)(\d+)`, wanted)
	if len(majors) == 0 || strings.Contains(wanted, ">") && !strings.Contains(wanted, "<") {
		return "lts"
	}
	return strconv.Itoa(highest(majors))
}

// skipBrowsers spares setup the downloads of browsers, which would not start in the image.
func skipBrowsers(f folder) string {
	if first(`"(puppeteer|cypress|electron)"`, f.readAll(f.glob("**/package.json")...)) == "" {
		return ""
	}
	return "PUPPETEER_SKIP_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0 ELECTRON_SKIP_BINARY_DOWNLOAD=1 "
}

// workspaceMembers returns the directories of the packages that are installed along with the top one.
func workspaceMembers(f folder, top nodePackage) (members []string) {
	var patterns []string
	var table struct{ Packages []string }
	if json.Unmarshal(top.Workspaces, &patterns) != nil && json.Unmarshal(top.Workspaces, &table) == nil {
		patterns = table.Packages
	}
	patterns = append(patterns, decode[struct{ Packages []string }](f, "pnpm-workspace.yaml").Packages...)
	for _, manifest := range f.glob("*/**/package.json") {
		isMember := false
		for _, pattern := range patterns {
			pattern, negated := strings.CutPrefix(pattern, "!")
			if matches, _ := doublestar.Match(path.Clean(pattern), path.Dir(manifest)); matches {
				isMember = !negated
			}
		}
		if isMember {
			members = append(members, path.Dir(manifest))
		}
	}
	return members
}

// memberGlobs covers the members, and the packages that are added beside them later.
func memberGlobs(members []string) (globs []string) {
	for _, member := range members {
		if parent := path.Dir(member); parent != "." && !slices.Contains(members, parent) {
			globs = append(globs, literalGlob(parent)+"/*")
		} else {
			globs = append(globs, literalGlob(member))
		}
	}
	return unique(globs)
}

var idleScript = text.Pattern(`^\s*(echo\b[^&|;]*)?(\s*(&&|;)?\s*(exit \d+|true))?\s*$`)

// testScript returns the name of the script that runs a package's tests, or "".
func (n nodePackage) testScript() string {
	for _, name := range []string{"test", "test:unit", "test:ci", "test:run", "unit"} {
		if !idleScript().MatchString(n.Scripts[name]) && !strings.Contains(n.Scripts[name], "--watch") {
			return name
		}
	}
	return ""
}

var installs = text.Pattern(`\b(npm|pnpm|yarn|bun) (install|i|ci|add|audit)\b`)

// offlineSteps returns a script without the steps that need a registry, or "" if it has none such.
func (n nodePackage) offlineSteps(script string) string {
	steps := strings.Split(n.Scripts[script], " && ")
	kept := slices.DeleteFunc(slices.Clone(steps), func(step string) bool {
		return installs().MatchString(step + " " + n.Scripts[first(`^(?:(?:npm|pnpm|yarn|bun) run|yarn|pnpm) (\S+)$`, step)])
	})
	if len(kept) == len(steps) || len(kept) == 0 {
		return ""
	}
	return `PATH="$PWD/node_modules/.bin:$PATH" && ` + strings.Join(kept, " && ")
}

func nodeTest(f folder, top nodePackage, members []string, manager nodeManager) string {
	if script := top.testScript(); script != "" {
		return cmp.Or(top.offlineSteps(script), manager.run+script)
	}
	for _, member := range members {
		if decode[nodePackage](f.sub(member), "package.json").testScript() == "test" {
			return manager.runAll + "test"
		}
	}
	for _, runner := range []string{"vitest run", "jest", "mocha", "ava"} {
		name, _, _ := strings.Cut(runner, " ")
		if top.DevDependencies[name] != "" || top.Dependencies[name] != "" {
			return "node_modules/.bin/" + runner
		}
	}
	if !slices.ContainsFunc(f.below(), nodeTestFile().MatchString) || len(f.glob("*/**/package.json")) > 0 {
		return ""
	}
	return manager.builtInTest
}

// nodeBuild returns the command that builds what the tests would otherwise find missing or old, or "".
func nodeBuild(f folder, top nodePackage, members []string, manager nodeManager) string {
	if first(`\b(build)\b`, top.Scripts["pretest"]+" "+top.Scripts[top.testScript()]) != "" {
		return ""
	}
	isBuilt := top.isBuilt(f)
	for _, member := range members {
		isBuilt = isBuilt || decode[nodePackage](f.sub(member), "package.json").isBuilt(f.sub(member))
	}
	switch {
	case isBuilt && top.Scripts["build"] != "":
		return manager.run + "build"
	case isBuilt:
		return manager.runAll + "build"
	}
	return ""
}

// isBuilt reports whether what others import of a package is made by its build script.
func (n nodePackage) isBuilt(f folder) bool {
	entries := every(`"([^"*]+\.[cm]?js)"`, string(slices.Concat(n.Main, n.Module, n.Bin, n.Exports)))
	isMade := func(entry string) bool { return !f.has(entry) || strings.HasPrefix(path.Clean(entry), "dist/") }
	return n.Scripts["build"] != "" && slices.ContainsFunc(entries, isMade)
}
