package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// pythonRecipe is for a Python project under uv, Poetry, PDM, Hatch or pip.
//
// Setup installs its dependencies, and what builds it, in a virtual environment. The project itself is installed
// from the tree before each run of the tests, so that its extensions and its metadata are those of that tree.
type pythonRecipe struct{}

// installBuildTools asks the backend of each project in its arguments what a build needs, and installs that.
const installBuildTools = `uv pip install build && python -c "import build, subprocess, sys; ` +
	`add = lambda needs: needs and subprocess.check_call(['uv', 'pip', 'install', *needs]); ` +
	`[(add(b.build_system_requires), add(b.get_requires_for_build('editable'))) ` +
	`for b in map(build.ProjectBuilder, sys.argv[1:])]"`

func (r pythonRecipe) plan(f folder) (part, bool) {
	py := readPython(f)
	declares := py.Project != nil || py.BuildSystem != nil || py.Tool.Poetry != nil || py.Tool.Uv.Workspace != nil
	if !declares && len(py.Groups) == 0 && !f.has("setup.py") && len(f.glob("{requirements*.txt,requirements/*.txt}")) == 0 {
		return part{}, false
	}
	return py.part(), true
}

// planScripts is for tests that come with no manifest at all.
func (pythonRecipe) planScripts(f folder) (part, bool) {
	p := readPython(f).part()
	p.dir = f.dir
	return p, p.hasTests
}

func (py python) part() part {
	f := py.folder
	venv := path.Join("/cache/python", f.dir, "venv")
	activate := ". " + text.ShellWord(venv+"/bin/activate")
	manager, install := py.installDependencies()
	p := part{
		name:   "a Python project with " + manager,
		images: []toolchain{{language: "python", image: "python:" + py.version(), need: libraries}},
		tools:  []string{"python3 -m pip install --break-system-packages --quiet " + text.ShellWord("uv"+py.uvVersion())},
		// Every shell of the sandbox starts in the first part's environment.
		install: []string{fmt.Sprintf(`uv venv --seed --python python3 %s && echo %s >>/etc/profile.d/venv.sh`,
			text.ShellWord(venv), text.ShellWord(`[ -n "$VIRTUAL_ENV" ] || `+activate))},
		sources: true,
		inputs:  f.inputs(py.inputs()...),
		caches:  []string{"/cache"},
		env: map[string]string{
			"PYTHONPYCACHEPREFIX":    "/cache/bytecode",
			"UV_NO_CACHE":            "1",
			"UV_NO_SYNC":             "1",
			"UV_PROJECT_ENVIRONMENT": venv,
			"UV_PYTHON_DOWNLOADS":    "never",
		},
	}
	if first(`(?i)(\bscm\b|_scm|\bvcs\b|dynamic.versioning|versioneer|versioningit|\bpbr\b)`, py.manifests) != "" {
		p.install = append(p.install, makeRepository)
	}
	offline := ""
	if crates := f.glob("**/Cargo.toml"); len(crates) > 0 && first(`(maturin|setuptools.rust)`, py.manifests) != "" {
		p.addRust(f, slices.MinFunc(crates, func(a, b string) int { return len(a) - len(b) }))
		offline = "CARGO_NET_OFFLINE=true "
	}
	p.install = append(p.install, activate+" && "+install)
	var steps []string
	if f.dir != "." {
		steps = append(steps, activate)
	}
	test, hasTests := py.testCommand()
	if packages := py.packages(); len(packages) > 0 {
		p.install = append(p.install, activate+" && "+installBuildTools+each("", packages))
		const fromTree = "uv pip install --quiet --offline --no-deps --no-build-isolation --reinstall"
		steps = append(steps, offline+fromTree+each("-e ", packages))
	} else if len(f.glob("src/**/*.py")) > 0 {
		test = "PYTHONPATH=src " + test
	}
	p.test = strings.Join(append(steps, test), " && ")
	p.hasTests = hasTests
	return p
}

// pythonVersions is in the order of preference. The newest ones lack wheels, and break old tests.
var pythonVersions = []int{12, 13, 11, 14, 10, 9, 8}

func (py python) version() string {
	pinned := cmp.Or(py.find(".python-version", `(?m)^\D*(3\.\d+)`), py.pinned("python", `3\.\d+`))
	if pinned != "" {
		return pinned
	}
	wanted := first(`(?m)(?:requires-python|python_requires|^python)\s*=\s*["']?([^"'\n]+)`, py.manifests)
	for _, minor := range pythonVersions {
		if allowsPython(wanted, minor) {
			return fmt.Sprint("3.", minor)
		}
	}
	return "3"
}

// allowsPython reports whether a range such as ">=3.9, <3.12" has any release of Python 3.minor.
func allowsPython(wanted string, minor int) bool {
	for _, clause := range every(`([<>=~^]+\s*3\.\d+(?:\.\d+)?)`, wanted) {
		operator := first(`^([<>=~^]+)`, clause)
		bound := highest(every(`3\.(\d+)`, clause))
		hasPatch := strings.Count(clause, ".") > 1
		allowed := minor >= bound
		switch {
		case operator == "<" && !hasPatch:
			allowed = minor < bound
		case operator == "<", operator == "<=":
			allowed = minor <= bound
		case operator == "==", operator == "~", operator == "~=" && hasPatch:
			allowed = minor == bound
		}
		if !allowed {
			return false
		}
	}
	return true
}

func (py python) uvVersion() string {
	version := strings.TrimSpace(py.Tool.Uv.RequiredVersion)
	if first(`^(\d)`, version) != "" {
		return "==" + version
	}
	return version
}

// testCommand is pytest, which also runs the tests of unittest, unless the project has a runner of its own.
func (py python) testCommand() (command string, hasTests bool) {
	tests := py.glob("**/{test_*,*_test}.py")
	others := py.glob("**/{test,tests}.py")
	hasTests = len(tests)+len(others) > 0 || strings.Contains(py.pytestSettings, "python_files")
	if !py.has("conftest.py") && !strings.Contains(py.pytestSettings+py.readAll(py.requirementFiles()...), "pytest") {
		if py.has("manage.py") {
			return "python manage.py test", hasTests
		}
		if runners := py.existing("runtests.py", "tests/runtests.py"); len(runners) > 0 {
			return "python " + runners[0], true
		}
	}
	command = "python -m pytest"
	switch {
	case first(`(testpaths|python_files)\s*=`, py.pytestSettings) != "":
		return command, hasTests
	case len(tests) == 0:
		return command + each("./", others), hasTests
	}
	var ignored []string
	for _, test := range tests {
		dir, _, isBelow := strings.Cut(test, "/")
		if isBelow && isSideDir(dir) && !strings.HasPrefix(dir, "test") && !strings.HasPrefix(dir, ".") {
			ignored = append(ignored, dir)
		}
	}
	if len(ignored) == len(tests) {
		return command, hasTests
	}
	return command + each("--ignore=", ignored), hasTests
}
