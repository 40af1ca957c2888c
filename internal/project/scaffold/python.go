package scaffold

import (
	"cmp"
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
	// A new environment has no package that a manifest has lost.
	create := "uv venv --quiet --clear --seed --python python3 " + text.ShellWord(venv)
	// Until 3.12, Python's own environments had such a setuptools, and older packages use its pkg_resources without saying so.
	// A project that is built needs a newer one.
	if len(py.packages()) == 0 {
		create += " && uv pip install --quiet --python " + text.ShellWord(venv) + ` "setuptools<67; python_version<'3.12'"`
	}
	manager := py.manager()
	version := py.version()
	p := part{
		name:   "a Python project with " + manager.name,
		images: []toolchain{{language: "python", image: "python:" + version.chosen, need: libraries}},
		tools:  []string{"python3 -m pip install --break-system-packages --quiet " + text.ShellWord("uv"+py.uvVersion())},
		// Every shell of the sandbox starts in the first part's environment.
		install: []string{create + " && echo " +
			text.ShellWord(`[ -n "$VIRTUAL_ENV" ] || `+activate) + " >>/etc/profile.d/venv.sh"},
		sources: true,
		python:  version,
		inputs:  f.inputs(py.inputs()...),
		caches:  []string{"/cache"},
		env: map[string]string{
			"PYTHONPYCACHEPREFIX":    "/cache/bytecode",
			"UV_NO_CACHE":            "1",
			"UV_PROJECT_ENVIRONMENT": venv,
			"UV_PYTHON_DOWNLOADS":    "never",
		},
	}
	p.tools = append(p.tools, manager.tools...)
	if first(`(?i)(\bscm\b|_scm|\bvcs\b|dynamic.versioning|versioneer|versioningit|\bpbr\b)`, py.manifests) != "" {
		p.install = append(p.install, makeRepository)
	}
	offline := ""
	if crates := f.glob("**/Cargo.toml"); len(crates) > 0 && first(`(maturin|setuptools.rust)`, py.manifests) != "" {
		p.addRust(f, slices.MinFunc(crates, func(a, b string) int { return len(a) - len(b) }))
		offline = "CARGO_NET_OFFLINE=true "
	}
	p.install = append(p.install, activate+" && "+manager.install)
	reinstall := []string{p.reinstall, create, activate, manager.frozen}
	if f.dir != "." {
		p.before = append(p.before, activate)
	}
	// A workspace's tests may run in the directory of one of its members.
	tested := py
	if run := f.testRun("python"); run != nil && f.top().sub(run.step().Dir).has("pyproject.toml", "setup.py", "manage.py") {
		if dir := run.step().Dir; f.dir == "." || strings.HasPrefix(dir, f.dir+"/") {
			tested = readPython(f.top().sub(dir))
			p.testDir = dir
		}
	}
	p.test, p.hasTests = tested.testCommand()
	if packages := py.packages(); len(packages) > 0 {
		p.install = append(p.install, activate+" && "+installBuildTools+each("", packages))
		reinstall = append(reinstall, installBuildTools+each("", packages))
		const fromTree = "uv pip install --quiet --offline --no-deps --no-build-isolation --reinstall"
		p.before = append(p.before, offline+fromTree+each("-e ", packages))
	} else if len(tested.glob("src/**/*.py")) > 0 {
		p.test = "PYTHONPATH=src " + p.test
	}
	p.reinstall = strings.TrimPrefix(strings.Join(reinstall, " && "), " && ")
	return p
}

// pythonVersions is in the order of preference. The newest ones lack wheels, and break old tests.
var pythonVersions = []string{"3.12", "3.13", "3.11", "3.14", "3.10", "3.9", "3.8", "3.15", "3.7"}

// version lists no others if the project pins one, or its CI tests one.
func (py python) version() guess {
	pinned := cmp.Or(py.find(".python-version", `(?m)^\D*(3\.\d+)`), py.pinned("python", `3\.\d+`))
	if pinned != "" {
		return guess{chosen: pinned}
	}
	wanted := first(`(?m)(?:requires-python|python_requires|^python)\s*=\s*["']?([^"'\n]+)`, py.manifests)
	scheme := "pypi"
	// Poetry also takes ranges as npm writes them: "^3.9", "~3.11" or "3.11.*".
	if first(`^\s*([\^\d*]|~[^=])`, wanted) != "" || strings.Contains(wanted, "||") {
		scheme = "npm"
		wanted = strings.ReplaceAll(wanted, ",", " ")
	}
	isAllowed := func(release string) bool { return allowsMinor(wanted, scheme, release) }
	tested := py.testedVersions("python")
	if len(tested) == 0 {
		tested = every(`(?im)^FROM\s.*\bpython:(3\.\d+)`, py.read("Dockerfile"))
	}
	version := guess{chosen: cmp.Or(chooseRelease(pythonVersions, tested, isAllowed), "3")}
	if !slices.Contains(tested, version.chosen) {
		version.allowed = slices.DeleteFunc(slices.Clone(pythonVersions), func(release string) bool {
			return !isAllowed(release)
		})
	}
	return version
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
	run := py.testRun("python")
	tests := py.glob("**/{test_*,*_test}.py")
	others := py.glob("**/{test,tests}.py")
	hasTests = len(tests)+len(others) > 0 || strings.Contains(py.pytestSettings, "python_files")
	if !py.has("conftest.py") && !strings.Contains(py.pytestSettings+py.readAll(py.requirementFiles()...), "pytest") {
		if py.has("manage.py") {
			return "python manage.py test" + run.options("test", `\s(--settings[ =][\w.]+)`), hasTests
		}
		if runners := py.existing("runtests.py", "tests/runtests.py"); len(runners) > 0 {
			return "python " + runners[0], true
		}
	}
	command = "python -m pytest" + run.options("pytest", `\s(--ignore[ =][\w./-]+|--ds[ =][\w.]+|-p no:\w+)`)
	if marks := first(`\bpytest\b.*? -m ["']?(not \w+(?: and not \w+)*)`, run.reachOrNothing()); marks != "" {
		command += " -m " + text.ShellWord(marks)
	}
	// The workflow may test only some directories, and leave the others to a job that has more.
	named := strings.Fields(run.options("pytest", `\s((?:\./)?[\w-]*tests?/[\w/-]+)`))
	named = slices.DeleteFunc(named, func(dir string) bool {
		return len(py.sub(dir).below()) == 0 || strings.Contains(command, dir)
	})
	switch {
	case len(named) > 0 && run.step().Dir == py.dir:
		return command + each("", named), hasTests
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
