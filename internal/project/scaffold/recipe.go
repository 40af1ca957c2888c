package scaffold

import (
	"cmp"
	"path/filepath"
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
var recipes = []recipe{
	pythonRecipe{}, goRecipe{}, rustRecipe{}, mavenRecipe{}, gradleRecipe{}, rubyRecipe{}, phpRecipe{}, dotnetRecipe{}, cRecipe{},
	nodeRecipe{},
}

// A part is a directory of the project that one toolchain builds.
type part struct {
	// name is for the user. The first of the images has the part's language.
	name, dir string
	images    []toolchain
	// packages are Debian's. Tools are commands of setup that do not concern the directory, and install those that run in it.
	packages, tools, install []string
	// reinstall does in a sandbox what install does, and fails if a lock file is out of date.
	reinstall string
	// sources is set if setup reads more than the inputs.
	sources bool
	// inputs, caches and reports start at the top of the project.
	inputs, caches, reports []string
	env                     map[string]string

	// before, the preparations and test make up the part's share of verify, in that order.
	// They start in the part's directory. Test runs in testDir instead, if that is set.
	before        []string
	preparations  []preparation
	test, testDir string
	// hasTests is set if test will find any, and obstacle says why they cannot run in a sandbox.
	hasTests bool
	obstacle string
	// shallow is set if the test command leaves out the projects of its language that lie below it.
	shallow bool
	// python is set if the part's version of that is a guess.
	python guess
	// members lists the directories of a workspace's packages.
	members []string
	// run is the step of the project's CI that runs these tests, or nil.
	run   *testRun
	notes []string
}

func (p part) language() string { return p.images[0].language }

func (p part) describe() string {
	if p.dir == "." {
		return p.name
	}
	return p.name + " in " + p.dir
}

// verify returns the part's share of that, as it runs from the top of the project.
func (p part) verify() string {
	steps := slices.Clone(p.before)
	for _, step := range p.preparations {
		steps = append(steps, step.from(p.dir))
	}
	return enter(".", p.dir) + strings.Join(append(steps, enter(p.dir, cmp.Or(p.testDir, p.dir))+p.test), " && ")
}

// enter starts a command that runs in one directory of the project, from another.
func enter(from, to string) string {
	way, _ := filepath.Rel(from, to) // both start at the top
	if way == "." {
		return ""
	}
	return "cd " + text.ShellWord(relative(filepath.ToSlash(way))) + " && "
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
	// bare is for tools that work when they are copied to another image, from one that has little else.
	bare
	// portable is for tools that work when they are copied, from an image that has a compiler and common libraries.
	portable
	// libraries is for tools that are linked to the libraries of their image.
	libraries
	// wholeImage is for tools that do not lie in /usr/local.
	wholeImage
)
