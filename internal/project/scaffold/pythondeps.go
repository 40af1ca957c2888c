package scaffold

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// installDependencies returns the name of the project's tool, and a command that installs all that its tests need.
func (py python) installDependencies() (manager, command string) {
	var steps []string
	switch {
	case py.has("uv.lock") || py.Tool.Uv.Workspace != nil:
		manager = "uv"
		steps = append(steps, "uv sync --active --python python --all-packages --no-install-workspace --inexact"+
			each("--extra ", py.extras())+each("--group ", py.groups()))
	case py.Tool.Poetry != nil:
		manager = "Poetry"
		groups := append(py.groups(), forTests(slices.Collect(maps.Keys(py.Tool.Poetry.Group)))...)
		steps = append(steps, "uvx poetry install --no-root --no-interaction"+
			each("--extras ", py.extras())+each("--with ", groups))
	case py.has("pdm.lock"):
		manager = "PDM"
		steps = append(steps, "uvx pdm export --no-hashes --output /tmp/locked.txt"+each("--group ", py.lockedByPDM()),
			"uv pip install -r /tmp/locked.txt")
	case len(py.Tool.Hatch.Envs) > 0:
		manager = "Hatch"
		steps = py.installWithPip()
	default:
		manager = "pip"
		steps = py.installWithPip()
	}
	// This changes no version that is installed already.
	steps = append(steps, "uv pip install"+each("", py.pytestPlugins()))
	return manager, strings.Join(steps, " && ")
}

// installWithPip takes a step for each list of dependencies, since their pins need not agree.
func (py python) installWithPip() (steps []string) {
	const install = "uv pip install"
	switch {
	case py.Project != nil:
		steps = append(steps, install+" -r pyproject.toml"+each("--extra ", py.extras()))
	case py.isPackage() && len(py.extras()) > 0:
		steps = append(steps, install+" -e "+text.ShellWord(".["+strings.Join(py.extras(), ",")+"]"))
	case py.isPackage():
		steps = append(steps, install+" -e .")
	}
	if groups := py.groups(); len(groups) > 0 {
		steps = append(steps, install+each("--group ", groups))
	}
	for _, file := range py.requirementFiles() {
		steps = append(steps, install+" -r "+text.ShellWord(relative(file)))
	}
	wanted := slices.Concat(py.tox("deps"), py.hatch().Dependencies, py.Tool.Uv.DevDependencies)
	for _, name := range forTests(slices.Collect(maps.Keys(py.Tool.Pdm.DevDependencies))) {
		wanted = append(wanted, py.Tool.Pdm.DevDependencies[name]...)
	}
	// The others are options, paths, or have a variable of their tool's.
	wanted = slices.DeleteFunc(wanted, func(entry string) bool { return first(`^(\w[^{$]*)$`, entry) == "" })
	if len(wanted) > 0 {
		steps = append(steps, install+each("", wanted))
	}
	return steps
}

// hatch returns the environment in which Hatch would run the tests, with all its dependencies in one list.
func (py python) hatch() hatchEnv {
	envs := py.Tool.Hatch.Envs
	all := envs["default"]
	all.Dependencies = slices.Concat(all.Dependencies, all.ExtraDependencies)
	for _, name := range []string{"hatch-test", "test", "tests"} {
		all.Dependencies = slices.Concat(all.Dependencies, envs[name].Dependencies, envs[name].ExtraDependencies)
		all.Groups = slices.Concat(all.Groups, envs[name].Groups)
		all.Features = slices.Concat(all.Features, envs[name].Features)
	}
	return all
}

// groups returns the dependency groups that the tests need.
func (py python) groups() []string {
	declared := slices.Sorted(maps.Keys(py.Groups))
	return among(declared, slices.Concat(forTests(declared), py.tox("dependency_groups"), py.hatch().Groups))
}

// extras returns those that are named for the tests, and those that the project's own runs of them install.
func (py python) extras() []string {
	declared := py.declaredExtras()
	workflows := py.top().readAll(py.top().glob(".github/workflows/*.{yml,yaml}")...)
	if strings.Contains(workflows, "--all-extras") && !strings.Contains(py.manifests, "conflicts") {
		return slices.DeleteFunc(declared, isNotForTests)
	}
	named := slices.Concat(py.tox("extras"), py.hatch().Features, every(`(?:--extras?|-E|-G)[ =]["']?([\w-]+)`, workflows))
	named = append(named, every(`install\b.*\.\[([\w, -]+)\]`, workflows)...)
	named = strings.FieldsFunc(strings.Join(named, ","), func(r rune) bool { return r == ',' || r == ' ' })
	return among(declared, append(forTests(declared), slices.DeleteFunc(named, isNotForTests)...))
}

func isNotForTests(extra string) bool {
	return first(`^(doc|lint|typ|mypy|style|release|publish|build|bench|format|pre.commit)`, extra) != ""
}

func (py python) declaredExtras() []string {
	var declared []string
	if py.Tool.Poetry != nil {
		declared = slices.Sorted(maps.Keys(py.Tool.Poetry.Extras))
	}
	if py.Project != nil {
		return append(declared, slices.Sorted(maps.Keys(py.Project.Extras))...)
	}
	// For these an extra that does not exist costs only a warning.
	declared = append(declared, every(`["']([\w-]+)["']\s*(?::|\]\s*=)`, first(`(?is)extras(.*)`, py.read("setup.py")))...)
	section := first(`(?s)\[options\.extras_require\](.*?)(?:\n\[|$)`, py.read("setup.cfg"))
	return append(declared, every(`(?m)^([\w-]+)\s*=`, section)...)
}

// lockedByPDM returns the wanted extras and groups, which PDM does not tell apart, that its lock file has.
func (py python) lockedByPDM() []string {
	locked := every(`"([^"]+)"`, first(`(?ms)^groups = \[(.*?)\]`, py.read("pdm.lock")))
	return among(locked, append(forTests(locked), py.extras()...))
}

// pytestPlugins returns pytest, and the plug-ins without which it would refuse its settings.
func (py python) pytestPlugins() []string {
	wanted := []string{"pytest"}
	options := strings.Join(every(`(?m)^\s*addopts\s*=((?:.*\n[ \t]+)*.*)`, py.pytestSettings), " ")
	for _, plugin := range []struct{ name, sign, in string }{
		{"pytest-cov", "--cov", options},
		{"pytest-xdist", "--numprocesses", options},
		{"pytest-xdist", "-n auto", options},
		{"pytest-timeout", "--timeout", options},
		{"pytest-asyncio", "asyncio_mode", py.pytestSettings},
	} {
		if strings.Contains(plugin.in, plugin.sign) {
			wanted = append(wanted, plugin.name)
		}
	}
	return wanted
}

// among returns those of the wanted names that are declared.
func among(declared, wanted []string) []string {
	return slices.DeleteFunc(unique(wanted), func(name string) bool { return !slices.Contains(declared, name) })
}
