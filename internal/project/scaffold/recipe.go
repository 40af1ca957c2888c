package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A recipe knows what it takes to run one toolchain's tests with no network.
type recipe interface {
	// plan returns false if the folder is not the top of such a project.
	plan(f folder) (part, bool)
}

// recipes is in the order of preference, among those for one language.
var recipes = []recipe{pythonRecipe{}, goRecipe{}, rustRecipe{}, mavenRecipe{}, gradleRecipe{}, nodeRecipe{}}

// A part is a directory of the project that one toolchain builds.
type part struct {
	// name is for the user. The first of the images has the part's language.
	name, dir string
	images    []toolchain
	// tools are commands of setup that do not concern the directory, and install those that run in it.
	tools, install []string
	// sources is set if those read more than the inputs.
	sources bool
	// inputs and caches start at the top of the project.
	inputs, caches []string
	env            map[string]string
	// test runs in the directory, and hasTests is set if it will find any.
	test     string
	hasTests bool
	// shallow is set if the test command leaves out the projects of its language that lie below it.
	shallow bool
}

// enter starts a command that runs in the part's directory.
func (p part) enter() string {
	if p.dir == "." {
		return ""
	}
	return "cd " + text.ShellWord(relative(p.dir)) + " && "
}

// makeRepository is for a build that asks git for its version. Setup gets none of git's data.
const makeRepository = "git init -q && git config user.name setup && git config user.email setup@example.com && " +
	"git commit -qm setup --allow-empty && git tag -fm setup v0.1.0"

// A toolchain is an image with the tools for a language.
type toolchain struct {
	language, image string
	need            need
}

// A need says how much a part depends on having its image as the base.
type need int

const (
	// anyDebian is for tools that setup installs from Debian's packages.
	anyDebian need = iota
	// portable is for tools that work when /usr/local is copied to another image.
	portable
	// libraries is for tools that are linked to the libraries of their image.
	libraries
	// wholeImage is for tools that do not lie in /usr/local.
	wholeImage
)

const (
	// maxDepth is how far below the top a part may lie.
	maxDepth = 3
	maxParts = 12
)

// sideDirs hold what is not the project's own code, or is not what its tests are about.
var sideDirs = []string{
	"test", "tests", "__tests__", "testdata", "testing", "fixtures", "__fixtures__", "e2e", "integration", "fuzz",
	"example", "examples", "sample", "samples", "demo", "demos", "template", "templates", "playground",
	"doc", "docs", "website", "site", "bench", "benches", "benchmark", "benchmarks",
	"vendor", "third_party", "thirdparty", "external", "scripts", "tools", "hack", "ci", "build", "dist", "target",
}

func isSideDir(name string) bool {
	return slices.Contains(sideDirs, strings.ToLower(name)) || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
}

// findParts returns the parts that have tests. If none has, it returns the first, so that a delegate has its toolchain.
func findParts(top folder) (parts []part, notes []string) {
	var untested []part
	for _, f := range top.candidates() {
		for _, r := range recipes {
			found, isOne := r.plan(f)
			found.dir = f.dir
			switch {
			case !isOne || slices.ContainsFunc(parts, found.belongsTo):
			case !found.hasTests:
				untested = append(untested, found)
			default:
				parts = append(parts, found)
			}
		}
	}
	if scripts, found := (pythonRecipe{}).planScripts(top); found && len(parts)+len(untested) == 0 {
		return []part{scripts}, nil
	}
	if len(parts) == 0 {
		return untested[:min(len(untested), 1)], nil
	}
	if len(parts) > maxParts {
		notes = append(notes, fmt.Sprintf("The project has %d parts, and the policy covers the first %d. "+
			"Run `paddock init` in the directory of another, such as %s.", len(parts), maxParts, parts[maxParts].dir))
	}
	return parts[:min(len(parts), maxParts)], notes
}

// belongsTo reports whether another part's tests include this one's.
func (p part) belongsTo(other part) bool {
	if p.images[0].language != other.images[0].language {
		return false
	}
	return p.dir == other.dir || !other.shallow && (other.dir == "." || strings.HasPrefix(p.dir, other.dir+"/"))
}
