package scaffold

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// rustRecipe is for a Cargo package or workspace.
type rustRecipe struct{}

func (rustRecipe) plan(f folder) (part, bool) {
	manifest := f.read("Cargo.toml")
	// A Python extension links only when Python builds it, which that recipe sees to.
	isExtension := strings.Contains(manifest, "extension-module") || strings.Contains(f.read("pyproject.toml"), "maturin")
	if !f.has("Cargo.toml") || isExtension {
		return part{}, false
	}
	p := part{name: "a Rust package", test: "cargo test --offline"}
	p.addRust(f, "Cargo.toml")
	if strings.Contains(manifest, "[workspace") {
		p.name = "a Rust workspace"
		if !strings.Contains(manifest, "default-members") {
			p.test += " --workspace"
		}
	}
	run := f.testRun("rust")
	const runner = "cargo (?:test|llvm-cov|nextest run)"
	p.test += run.options(runner, `\s(--all-features|--features[ =][\w,/-]+)`)
	if harness := run.options(runner, `\s(--test-threads[ =]\d+|--skip[ =][\w:]+)`); harness != "" {
		p.test += " --" + harness
	}
	p.hasTests = slices.ContainsFunc(f.glob("**/*.rs"), func(name string) bool {
		return first("(test]|```)", f.read(name)) != ""
	})
	return p, true
}

// addRust gives a part Rust's toolchain, and the crates that a manifest needs.
func (p *part) addRust(f folder, manifest string) {
	// The image's rustup installs the version that rust-toolchain.toml names, when setup first calls Cargo.
	p.images = append(p.images, toolchain{language: "rust", image: "rust:1", need: portable})
	fetch := "cargo fetch"
	if manifest != "Cargo.toml" {
		fetch += " --manifest-path " + text.ShellWord(relative(manifest))
	}
	p.install = append(p.install, fetch)
	p.reinstall = fetch
	if f.has(path.Join(path.Dir(manifest), "Cargo.lock")) {
		p.reinstall += " --locked"
	}
	p.inputs = append(p.inputs, f.inputs("**/Cargo.toml", "**/Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo")...)
	// Cargo reads no manifest whose targets are missing.
	p.sources = true
	p.caches = append(p.caches, "/cache")
	if p.env == nil {
		p.env = map[string]string{}
	}
	p.env["CARGO_HOME"] = "/cache/cargo"
	p.env["CARGO_TARGET_DIR"] = "/cache/target"
}
