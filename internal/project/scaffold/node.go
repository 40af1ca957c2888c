package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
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
		install:   []string{"git init -q && " + skipBrowsers(f) + manager.install},
		reinstall: skipBrowsers(f) + manager.reinstall(f),
		sources:   true,
		inputs:    f.inputs(append([]string{"package.json", ".npmrc"}, manager.inputs...)...),
		caches:    []string{literalGlob(f.path("node_modules"))},
		// CI keeps a runner from watching for edits, and would turn colours on.
		env: map[string]string{"CI": "true", "NO_COLOR": "1", "npm_config_update_notifier": "false"},
	}
	// A change may add the first patch, or remove the last.
	p.inputs = append(p.inputs, path.Join(literalGlob(f.dir), "patches/*"))
	maps.Copy(p.env, manager.env)
	for _, glob := range memberGlobs(members) {
		p.inputs = append(p.inputs, f.inputs(glob+"/package.json")...)
		p.caches = append(p.caches, path.Join(literalGlob(f.dir), glob, "node_modules"))
	}
	for _, dir := range every(`"file:([^"]+)"`, f.read("package.json")) {
		// The other package managers copy such a dependency, and do not link it.
		if manager.name == "npm" && f.has(path.Join(dir, "package.json")) {
			dir = path.Join(dir, "package.json")
		}
		p.inputs = append(p.inputs, f.inputs(literalGlob(dir))...)
	}
	script := top.testScript(f)
	p.test = nodeTest(f, top, script, members, manager)
	p.hasTests = p.test != "" && slices.ContainsFunc(f.below(), nodeTestFile().MatchString)
	if build := nodeBuild(f, top, script, members, manager); build != "" {
		p.preparations = []preparation{{dir: f.dir, command: build, reach: build}}
	}
	for _, member := range members {
		p.members = append(p.members, f.path(member))
	}
	p.leaveOutBrowsers(f, members, manager)
	return p, true
}

var nodeTestFile = text.Pattern(`(?i)(^|[/._-])(tests?|specs?)([/._-].*)?\.([cm]?[jt]sx?|coffee)$`)

// nodeReleases is in the order of preference. The odd ones have no long-term support.
var nodeReleases = []string{"24", "22", "26", "20", "18", "28", "27", "25", "23", "21", "19", "16", "14", "12", "10"}

func nodeVersion(f folder, top nodePackage) string {
	// A release with long-term support has an image under its name too, such as "jod".
	const version = `^\s*(?:v|lts/)?(\d+|[a-z]+)`
	pinned := cmp.Or(f.find(".nvmrc", `(?i)`+version), f.find(".node-version", `(?i)`+version))
	switch pinned = strings.ToLower(pinned); pinned {
	case "node", "stable", "latest", "current":
		return "current"
	case "lts", "system", "default":
		pinned = ""
	}
	pinned = cmp.Or(pinned, f.pinned("nodejs|node", `\d+`), first(`^(\d+)`, top.Volta.Node))
	if pinned != "" {
		return pinned
	}
	wanted := first(`"node"\s*:\s*"([^"]*)"`, string(top.Engines))
	isAllowed := func(release string) bool { return allowsMajor(wanted, "npm", release) }
	tested := f.testedVersions("node")
	// Only a range with an end, or a workflow, rules out the current release.
	if len(tested) == 0 && isAllowed(nodeReleases[0]) && isAllowed("99") {
		return "lts"
	}
	return cmp.Or(chooseRelease(nodeReleases, tested, isAllowed), "lts")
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
// It prefers one that needs no browser, and of those the one that the project's CI runs.
func (n nodePackage) testScript(f folder) string {
	names := []string{"test", "test:unit", "test:ci", "test:run", "unit", "test:node"}
	if run := f.testRun("node"); run != nil && run.step().Dir == f.dir {
		names = slices.Insert(names, 0, first(`^(?:npm|pnpm|yarn|bun)(?: run)? (test[\w:-]*)$`, run.step().Line()))
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return idleScript().MatchString(n.Scripts[name]) || watches().MatchString(n.Scripts[name])
	})
	for _, name := range names {
		if !browserRunner().MatchString(f.reach("npm run " + name)) {
			return name
		}
	}
	return cmp.Or(names...)
}

var watches = text.Pattern(`--watch(All)?(\s|$)`)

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

func nodeTest(f folder, top nodePackage, script string, members []string, manager nodeManager) string {
	if script != "" {
		return cmp.Or(top.offlineSteps(script), manager.run+script)
	}
	for _, member := range members {
		if decode[nodePackage](f.sub(member), "package.json").testScript(f.sub(member)) == "test" {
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
	// Below the top, a file with such a name is mostly no test at all.
	if f.dir != "." && first(`["'](node|bun):test["']`, f.readAll(f.glob("**/*.test.*")...)) == "" {
		return ""
	}
	return manager.builtInTest
}

// nodeBuild returns the command that builds what the tests would otherwise find missing or old, or "".
func nodeBuild(f folder, top nodePackage, script string, members []string, manager nodeManager) string {
	if first(`\b(build)\b`, top.Scripts["pretest"]+" "+top.Scripts[script]) != "" {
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
