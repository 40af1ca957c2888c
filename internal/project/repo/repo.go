// Package repo reads a git repository's layout, settings, index and commits from its files.
// It never runs git: a repository's configuration can name programs, which git would run on the host.
// It decodes the index and the objects itself, since go-git reads no split index, no sparse one and no SHA-256.
package repo

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const maxPointer = 1 << 20

// Repo is a work tree and the directories that git keeps for it.
type Repo struct {
	Root string
	// GitDir holds the index. It is empty if .git is a pointer that does not count.
	GitDir string
	// CommonDir holds the objects. It differs from GitDir in a linked worktree.
	CommonDir string
}

// Find returns the repository in which dir lies.
func Find(dir string) (Repo, bool) {
	for {
		if repository, found := At(dir); found {
			return repository, true
		}
		if dir == filepath.Dir(dir) {
			return Repo{}, false
		}
		dir = filepath.Dir(dir)
	}
}

// At returns the repository whose work tree starts at dir.
func At(dir string) (Repo, bool) {
	dotGit := filepath.Join(dir, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil:
		return Repo{}, false
	case info.IsDir():
		return Repo{Root: dir, GitDir: dotGit, CommonDir: dotGit}, true
	}
	return linked(dir), true
}

// IsGitDir reports whether git would take a directory for a repository's own, whatever its name.
// The function has tells whether the directory holds a name.
func IsGitDir(has func(name string) bool) bool {
	return has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

// linked follows a .git file. Any archive can hold one that names any directory,
// so it counts only if that directory points back.
func linked(root string) Repo {
	gitDir := pointer(root, ".git", "gitdir:")
	if gitDir == "" {
		return Repo{Root: root}
	}
	if common, ok := worktreeOf(gitDir, root); ok {
		return Repo{Root: root, GitDir: gitDir, CommonDir: common}
	}
	if isSubmodule(gitDir, root) {
		return Repo{Root: root, GitDir: gitDir, CommonDir: gitDir}
	}
	return Repo{Root: root}
}

// worktreeOf returns the common directory, if gitDir is that of a linked worktree at root.
func worktreeOf(gitDir, root string) (common string, ok bool) {
	worktrees := filepath.Dir(gitDir)
	if filepath.Base(worktrees) != "worktrees" || pointer(gitDir, "gitdir", "") != filepath.Join(root, ".git") {
		return "", false
	}
	common = filepath.Dir(worktrees)
	return common, pointer(gitDir, "commondir", "") == common
}

// isSubmodule reports whether gitDir points back to root through core.worktree.
func isSubmodule(gitDir, root string) bool {
	settings := config.New()
	content, _ := fsinfo.ReadFile(filepath.Join(gitDir, "config"), maxPointer)
	if config.NewDecoder(bytes.NewReader(content)).Decode(settings) != nil {
		return false
	}
	return resolve(gitDir, settings.Section("core").Option("worktree")) == root && !fsinfo.Contains(gitDir, root)
}

// pointer returns the real path that a file in dir names after the prefix, or "".
func pointer(dir, name, prefix string) string {
	content, _ := fsinfo.ReadFile(filepath.Join(dir, name), maxPointer)
	target, ok := strings.CutPrefix(string(content), prefix)
	if !ok {
		return ""
	}
	return resolve(dir, strings.TrimSpace(target))
}

func resolve(dir, target string) string {
	if target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	resolved, _ := filepath.EvalSymlinks(target)
	return resolved
}
