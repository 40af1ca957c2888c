// Package scaffold writes a project's first policy, from the toolchain that its files show.
package scaffold

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// A recipe is what it takes to run one toolchain's tests with no network.
type recipe struct {
	name, image, verify   string
	setup, inputs, caches []string
	env                   []string // lines of TOML
}

// A project is the directory whose files are read.
type project string

func (p project) read(name string) string {
	content, _ := fsinfo.ReadFile(filepath.Join(string(p), name), 1<<20)
	decoded, _ := text.Decode(content)
	return decoded
}

// existing returns those of the files that the project has.
func (p project) existing(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !fsinfo.Exists(filepath.Join(string(p), name)) })
}

func (p project) has(names ...string) bool { return len(p.existing(names...)) > 0 }

// find returns the pattern's group in a file. The patterns admit only digits and dots.
func (p project) find(name, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(p.read(name)); match != nil {
		return match[1]
	}
	return ""
}

func goRecipe(p project) recipe {
	// A go line is a minimum, and old ones predate what the dependencies need.
	version := cmp.Or(
		p.find("go.mod", `(?m)^toolchain\s+go(1\.\d+)`),
		p.find("go.mod", `(?m)^go\s+(1\.(?:2[1-9]|[3-9]\d))`),
		"1",
	)
	return recipe{
		name:   "a Go project",
		image:  "golang:" + version,
		verify: "go test ./...",
		setup:  []string{"go mod download"},
		inputs: append(p.existing("go.work", "go.work.sum"), "**/go.mod", "**/go.sum"),
		caches: []string{"/cache"},
		env:    []string{`GOMODCACHE = "/cache/modules"`, `GOCACHE = "/cache/build"`},
	}
}

func nodeRecipe(p project) recipe {
	install := "npm install"
	switch {
	case p.has("pnpm-lock.yaml"):
		install = "npx --yes pnpm install --frozen-lockfile --shamefully-hoist"
	case p.has("yarn.lock"):
		install = "yarn install --frozen-lockfile"
	case p.has("package-lock.json"):
		install = "npm ci"
	}
	version := cmp.Or(p.find(".nvmrc", `^v?(\d+)`), p.find(".node-version", `^v?(\d+)`), "lts")
	return recipe{
		name:   "a Node project",
		image:  "node:" + version,
		verify: "npm test",
		// Node and npm look in every directory above the project, so modules at the root serve it.
		setup: []string{install + " --ignore-scripts && mkdir -p node_modules && " +
			"npm rebuild --ignore-scripts=false $(ls node_modules) && mv node_modules /"},
		inputs: p.existing("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", ".npmrc"),
	}
}

// listPythonDependencies writes what a pyproject.toml needs, also for its tests, to wanted.txt.
const listPythonDependencies = `python -c "import tomllib; t = tomllib.load(open('pyproject.toml', 'rb')); ` +
	`p = t['project']; extra = p.get('optional-dependencies', {}) | t.get('dependency-groups', {}); ` +
	`print(*[d for d in sum([extra.get(g, []) for g in ('test', 'tests', 'dev')], p.get('dependencies', [])) ` +
	`if isinstance(d, str)], sep=chr(10))" > wanted.txt`

func pythonRecipe(p project) recipe {
	r := recipe{
		name:   "a Python project",
		image:  "python:" + cmp.Or(p.find(".python-version", `^(3\.\d+)`), "3"),
		verify: "python -m pytest",
		inputs: p.existing("requirements.txt", "requirements-dev.txt", "requirements-test.txt"),
		env:    []string{`PYTHONPATH = "src"`, `PYTHONDONTWRITEBYTECODE = "1"`},
	}
	install := "pip install pytest"
	for _, name := range r.inputs {
		install += " -r " + name
	}
	if strings.Contains(p.read("pyproject.toml"), "[project]") {
		// Only its dependencies: the project itself is read from the working directory.
		r.inputs = append(r.inputs, "pyproject.toml")
		r.setup = append(r.setup, listPythonDependencies)
		install += " -r wanted.txt"
	}
	r.setup = append(r.setup, install)
	return r
}

func rustRecipe(p project) recipe {
	return recipe{
		name:   "a Rust project",
		image:  "rust:" + cmp.Or(p.find("rust-toolchain.toml", `channel\s*=\s*"(1\.[\d.]+)"`), "1"),
		verify: "cargo test --offline",
		// Cargo reads no manifest that has no source beside it.
		setup: []string{`for m in $(find . -name Cargo.toml); ` +
			`do mkdir -p "${m%/*}/src"; touch "${m%/*}/src/lib.rs"; done; cargo fetch`},
		inputs: append(p.existing("Cargo.lock", "rust-toolchain.toml"), "**/Cargo.toml"),
		caches: []string{"/cache"},
		env:    []string{`CARGO_HOME = "/cache/cargo"`, `CARGO_TARGET_DIR = "/cache/target"`},
	}
}

func (p project) recipe() recipe {
	switch {
	case p.has("go.mod", "go.work"):
		return goRecipe(p)
	case p.has("Cargo.toml"):
		return rustRecipe(p)
	case p.has("pyproject.toml", "requirements.txt", "setup.py"):
		return pythonRecipe(p)
	case p.has("package.json"):
		return nodeRecipe(p)
	}
	return recipe{name: "a project of no known kind"}
}

// Policy returns a .paddock.toml for the project in dir, and says what it took that for.
func Policy(dir string) (content, found string) {
	p := project(dir)
	r := p.recipe()
	var out strings.Builder
	line := func(key, value, comment string) {
		if value != `""` && value != "[]" {
			fmt.Fprintf(&out, "# %s\n%s = %s\n", comment, key, value)
		}
	}
	out.WriteString("# What a delegate may do in this project. `paddock policy show` lists every key.\n\n")
	line("verify", strconv.Quote(r.verify), "Paddock runs this itself after a delegate has changed files.")
	out.WriteString("# Secrets such as .env are hidden already. Add yours:\n# hide = [\"secrets/\"]\n\n[image]\n")
	devcontainers := p.existing(".devcontainer/devcontainer.json", ".devcontainer.json")
	switch {
	case len(devcontainers) > 0:
		line("devcontainer", strconv.Quote(devcontainers[0]),
			"Only its image or build counts: not its features, mounts or commands.")
		r.name += " with a devcontainer"
	case r.image != "":
		line("name", strconv.Quote(r.image), "Any Linux image.")
	default:
		out.WriteString("# The default has bash, git and Python. Any Linux image works:\n# name = \"debian:bookworm\"\n")
	}
	line("setup", list(r.setup), "Runs once, with the network, when the image is built...")
	line("inputs", list(r.inputs), "...on these files alone, and again when they change.")
	line("caches", list(r.caches), "Warm at the start, writable, and private to each session.")
	if len(r.env) > 0 {
		fmt.Fprintf(&out, "\n[env]\n%s\n", strings.Join(r.env, "\n"))
	}
	out.WriteString("\n# There is no network, unless you list hosts:\n# [network]\n# allow = [\"docs.example.com\"]\n")
	return out.String(), r.name
}

func list(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
