package scaffold

import (
	"cmp"
	"strings"
)

// A nodeManager is npm, pnpm, Yarn or Bun, in the version that a project uses.
type nodeManager struct {
	name string
	// tools installs the manager. Corepack would fetch it for each user, and so in the sandbox.
	tools []string
	// install keeps to the lock file, and puts up with one that is behind package.json.
	install string
	// frozen fails with such a lock file, as an install in CI does. Lock has the names of that file.
	frozen, lock string
	inputs       []string
	env          map[string]string
	// run starts a command that runs a script, and runAll one that does so in each member of a workspace that has it.
	run, runAll string
	// builtInTest runs tests that need no library.
	builtInTest string
}

// reinstall returns the command that installs in a sandbox.
func (m nodeManager) reinstall(f folder) string {
	if f.has(strings.Fields(m.lock)...) {
		return m.frozen
	}
	return m.install
}

func findNodeManager(f folder, top nodePackage) nodeManager {
	name, version, _ := strings.Cut(top.PackageManager, "@")
	version = first(`^(\d[\w.-]*)`, version)
	switch {
	case name == "pnpm", name == "" && f.has("pnpm-lock.yaml", "pnpm-workspace.yaml"):
		lockFormat := first(`^lockfileVersion: '?(\d+)`, f.read("pnpm-lock.yaml"))
		return pnpm(cmp.Or(version, f.pinned("pnpm", `\d+`), pnpmFor(lockFormat)))
	case name == "bun", name == "" && f.has("bun.lock", "bun.lockb", "bunfig.toml"):
		return bun(cmp.Or(version, "1"))
	case name == "yarn" && !strings.HasPrefix(version, "1."), name == "" && strings.Contains(f.read("yarn.lock"), "__metadata:"):
		return modernYarn(cmp.Or(version, "4"))
	case name == "yarn", name == "" && f.has("yarn.lock") && !f.has("package-lock.json"):
		return classicYarn(cmp.Or(version, "1"))
	case name == "" && !f.has("package-lock.json") && strings.HasPrefix(top.Scripts["test"], "bun "):
		return bun("1")
	}
	return npm()
}

func npm() nodeManager {
	return nodeManager{
		name:    "npm",
		install: "npm install --no-audit --no-fund",
		// The first step fails where "npm ci" would. The second then installs only what differs.
		frozen: "npm ci --dry-run --ignore-scripts --no-audit --no-fund >/dev/null && " +
			"npm install --no-save --no-audit --no-fund",
		lock:        "package-lock.json npm-shrinkwrap.json",
		inputs:      []string{"package-lock.json", "npm-shrinkwrap.json"},
		run:         "npm run ",
		runAll:      "npm run --workspaces --if-present ",
		builtInTest: "node --test",
	}
}

// global replaces what the image has of a tool.
func global(pkg string) []string { return []string{"npm install --global --force " + pkg} }

// pnpmFor returns the last release of pnpm that writes a version of its lock file.
func pnpmFor(lockVersion string) string {
	switch lockVersion {
	case "5":
		return "7"
	case "6":
		return "8"
	}
	return "10"
}

func pnpm(version string) nodeManager {
	m := npm()
	m.name = "pnpm"
	m.tools = global("pnpm@" + version)
	m.install = "pnpm install --no-frozen-lockfile"
	m.frozen = "pnpm install --frozen-lockfile"
	m.lock = "pnpm-lock.yaml"
	m.inputs = []string{"pnpm-lock.yaml", "pnpm-workspace.yaml", ".pnpmfile.cjs"}
	m.env = map[string]string{"pnpm_config_verify_deps_before_run": "false"}
	// pnpm refuses to change a node_modules that was made with another store, so setup and the sandbox must name the same.
	if highest([]string{first(`^(\d+)`, version)}) < 11 {
		m.env["npm_config_store_dir"] = "/tmp/pnpm-store"
	} else {
		m.env["pnpm_config_store_dir"] = "/tmp/pnpm-store"
	}
	m.run = "pnpm run "
	m.runAll = "pnpm --recursive --if-present run "
	return m
}

func classicYarn(version string) nodeManager {
	m := npm()
	m.name = "Yarn"
	m.tools = global("yarn@" + version)
	m.install = "yarn install --ignore-engines"
	m.frozen = "yarn install --ignore-engines --frozen-lockfile"
	m.lock = "yarn.lock"
	m.inputs = []string{"yarn.lock", ".yarnrc"}
	m.env = map[string]string{"YARN_IGNORE_ENGINES": "true"}
	m.run = "yarn run "
	return m
}

func modernYarn(version string) nodeManager {
	m := npm()
	m.name = "Yarn"
	m.tools = global("@yarnpkg/cli-dist@" + version)
	m.install = "yarn install --no-immutable"
	m.frozen = "yarn install --immutable"
	m.lock = "yarn.lock"
	m.inputs = []string{"yarn.lock", ".yarnrc.yml", ".yarn/patches", ".yarn/plugins", ".yarn/releases"}
	// Plug'n'Play would keep the packages in files of the project.
	m.env = map[string]string{"YARN_NODE_LINKER": "node-modules"}
	m.run = "yarn run "
	m.runAll = "yarn workspaces foreach --all --topological-dev run "
	return m
}

func bun(version string) nodeManager {
	return nodeManager{
		name:        "Bun",
		tools:       global("--allow-scripts=bun bun@" + version),
		install:     "bun install",
		frozen:      "bun install --frozen-lockfile",
		lock:        "bun.lock bun.lockb",
		inputs:      []string{"bun.lock", "bun.lockb", "bunfig.toml"},
		run:         "bun run ",
		runAll:      "bun run --filter '*' ",
		builtInTest: "bun test",
	}
}
