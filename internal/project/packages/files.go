// Package packages knows the files of package managers: which they are, which parts of them say what to install,
// which registries they name, and how two versions of one differ.
package packages

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/ignore"
)

var (
	// lockFiles are written by a tool, and are too long to review line by line.
	lockFiles = ignore.Folded(
		"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb",
		"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml",
		"go.sum", "go.work.sum", "Cargo.lock", "*.lockfile", "Gemfile.lock", "composer.lock", "packages.lock.json",
	)
	manifestFiles = ignore.Folded(
		"package.json", "pnpm-workspace.yaml",
		"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "*requirements*.txt", "**/requirements/*.txt", "constraints*.txt",
		"go.mod", "go.work", "Cargo.toml", "pom.xml", "*.gradle", "*.gradle.kts", "*.versions.toml",
		"Gemfile", "*.gemspec", "composer.json", "*.csproj", "*.fsproj", "*.vbproj", "Directory.*.props",
	)
	// settingsFiles say how a tool installs.
	settingsFiles = ignore.Folded(
		".npmrc", ".yarnrc", ".yarnrc.yml", ".yarn/", ".pnpmfile.cjs", "bunfig.toml", "patches/",
		"uv.toml", "poetry.toml", ".cargo/", ".mvn/", "gradle.properties", "nuget.config", "*.sln", "*.slnx",
	)
	// selfResolving files are read by the test command itself, which fails if a package that they name is missing.
	selfResolving = ignore.Folded(
		"go.mod", "go.sum", "go.work", "go.work.sum", "Cargo.toml", "Cargo.lock", ".cargo/",
		"pom.xml", ".mvn/", "*.gradle", "*.gradle.kts", "*.versions.toml", "*.lockfile", "gradle.properties",
	)
)

// IsLock reports whether a path is that of a lock file.
func IsLock(file string) bool { return lockFiles.Covers(strings.ToLower(file), false) }

// IsManifest reports whether a path is that of a file in which people list packages.
func IsManifest(file string) bool { return manifestFiles.Covers(strings.ToLower(file), false) }

// IsForInstall reports whether a file is a manifest, a lock file or a package manager's settings.
func IsForInstall(file string) bool {
	return IsLock(file) || IsManifest(file) || settingsFiles.Covers(strings.ToLower(file), false)
}

// TestsResolve reports whether the test command reads all of these files itself, as Go, Cargo, Maven and Gradle do.
// If it passes, it has run on the packages that they name.
func TestsResolve(files []string) bool {
	return !slices.ContainsFunc(files, func(file string) bool { return !selfResolving.Covers(strings.ToLower(file), false) })
}

func baseName(file string) string { return strings.ToLower(path.Base(file)) }
