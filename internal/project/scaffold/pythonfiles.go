package scaffold

import (
	"path"
	"slices"
	"strings"
)

// A python is what a Python project's files say.
type python struct {
	folder
	pyproject
	// manifests is the text of the files that describe the package, and pytestSettings of those in which pytest looks.
	manifests, pytestSettings string
}

// A pyproject is the part of a pyproject.toml that counts. A list of any has strings and tables.
type pyproject struct {
	BuildSystem *struct{} `toml:"build-system"`
	Project     *struct {
		Extras map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string][]any `toml:"dependency-groups"`
	Tool   struct {
		Uv struct {
			Package         *bool
			RequiredVersion string   `toml:"required-version"`
			DevDependencies []string `toml:"dev-dependencies"`
			Workspace       *struct{ Members, Exclude []string }
		}
		Poetry *struct {
			Name        string
			PackageMode *bool `toml:"package-mode"`
			Extras      map[string][]string
			Group       map[string]struct{ Optional bool }
		}
		Pdm struct {
			Distribution    *bool
			DevDependencies map[string][]string `toml:"dev-dependencies"`
		}
		Hatch struct{ Envs map[string]hatchEnv }
	}
}

// A hatchEnv is one of Hatch's environments.
type hatchEnv struct {
	Dependencies      []string
	ExtraDependencies []string `toml:"extra-dependencies"`
	Groups            []string `toml:"dependency-groups"`
	Features          []string
}

func readPython(f folder) python {
	py := python{
		folder:         f,
		pyproject:      decode[pyproject](f, "pyproject.toml"),
		manifests:      f.readAll("pyproject.toml", "setup.cfg", "setup.py"),
		pytestSettings: f.readAll("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml"),
	}
	if f.has("hatch.toml") {
		py.Tool.Hatch = decode[struct{ Envs map[string]hatchEnv }](f, "hatch.toml")
	}
	return py
}

func (py python) inputs() []string {
	names := []string{"pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "uv.toml", "poetry.lock", "pdm.lock"}
	for _, dir := range py.localPackages() {
		names = append(names, literalGlob(dir)+"/pyproject.toml", literalGlob(dir)+"/setup.py")
	}
	// One file of requirements may include another.
	return slices.Concat(names, []string{"*requirements*.txt", "requirements/*.txt"}, py.requirementFiles())
}

// packages lists the directories that are installed from the tree.
func (py python) packages() (dirs []string) {
	if py.isPackage() {
		dirs = append(dirs, ".")
	}
	for _, dir := range py.localPackages() {
		if readPython(py.sub(dir)).isPackage() {
			dirs = append(dirs, "./"+dir)
		}
	}
	return dirs
}

// isPackage is false for an application that is run where it lies.
func (py python) isPackage() bool {
	switches := []*bool{py.Tool.Uv.Package, py.Tool.Pdm.Distribution}
	if py.Tool.Poetry != nil {
		switches = append(switches, py.Tool.Poetry.PackageMode)
	}
	for _, setting := range switches {
		if setting != nil {
			return *setting
		}
	}
	// Older releases of Poetry pass over a project that has no module of its own name, as many applications do.
	if poetry := py.Tool.Poetry; poetry != nil && poetry.Name != "" && !strings.Contains(py.manifests, "packages") {
		module := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(poetry.Name))
		return len(py.glob("{,src/}"+literalGlob(module)+"{.py,/**}")) > 0
	}
	return py.BuildSystem != nil || py.has("setup.py") || py.Project != nil && len(py.glob("src/*/__init__.py")) > 0
}

// localPackages lists the members of a workspace, and the dependencies that are given by a path.
func (py python) localPackages() []string {
	var dirs []string
	if workspace := py.Tool.Uv.Workspace; workspace != nil {
		for _, pattern := range workspace.Members {
			for _, manifest := range py.glob(path.Join(pattern, "pyproject.toml")) {
				dirs = append(dirs, path.Dir(manifest))
			}
		}
		for _, pattern := range workspace.Exclude {
			excluded := py.glob(path.Join(pattern, "pyproject.toml"))
			dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.Contains(excluded, dir+"/pyproject.toml") })
		}
	}
	byPath := every(`[{,]\s*path\s*=\s*["']([^"']+)`, py.read("pyproject.toml"))
	byPath = append(byPath, every(`(?m)^(?:-e\s+)?(\.{1,2}/[^\s\[]+)`, py.readAll(py.requirementFiles()...))...)
	for _, dir := range byPath {
		if py.sub(dir).has("pyproject.toml", "setup.py") {
			dirs = append(dirs, path.Clean(dir))
		}
	}
	return slices.DeleteFunc(unique(dirs), func(dir string) bool { return dir == "." })
}

// requirementFiles returns the main file of requirements, and those for the tests.
func (py python) requirementFiles() []string {
	files := py.existing("requirements.txt", "requirements/base.txt", "tests/requirements.txt", "test/requirements.txt")
	named := map[string]string{}
	var names []string
	for _, file := range py.glob("{*requirements*.txt,requirements/*.txt}") {
		name := strings.Trim(strings.ReplaceAll(strings.TrimSuffix(file, ".txt"), "requirements", ""), "-_./")
		named[name] = file
		names = append(names, name)
	}
	for _, name := range forTests(names) {
		files = append(files, named[name])
	}
	for _, line := range py.tox("deps") {
		if file, isFile := strings.CutPrefix(strings.ReplaceAll(line, "{toxinidir}/", ""), "-r"); isFile {
			files = append(files, py.existing(strings.TrimSpace(file))...)
		}
	}
	return unique(files)
}

// forTests picks, from the names of extras, groups or files, those that hold what the tests need.
func forTests(names []string) []string {
	for _, pattern := range []string{`^(unit[-_]?)?test(s|ing)?$`, `^dev(el|elop|elopment)?$`, `(^|[-_])test(s|ing)?($|[-_])`} {
		var picked []string
		for _, name := range names {
			if first("(?i)("+pattern+")", name) != "" {
				picked = append(picked, name)
			}
		}
		if len(picked) > 0 {
			slices.Sort(picked)
			return picked
		}
	}
	return nil
}

// tox returns the entries of a setting of tox's main environment, except for those that hold only in some runs.
func (py python) tox(key string) (entries []string) {
	table := first(`(?s)\[tool\.tox\.env_run_base\](.*?)(?:\n\[|$)`, py.read("pyproject.toml"))
	entries = every(`"([^"]+)"`, first(`(?ms)^`+key+`\s*=\s*\[(.*?)\]\s*$`, table))
	section := first(`(?s)\[testenv\](.*?)(?:\n\[|$)`, py.readAll("tox.ini", "setup.cfg"))
	for line := range strings.Lines(first(`(?m)^`+key+`\s*=(.*(?:\n[ \t]+.*)*)`, section)) {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line != "" && first(`^([\w{},.! -]+:)`, line) == "" {
			entries = append(entries, line)
		}
	}
	return entries
}
