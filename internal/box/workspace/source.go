package workspace

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box/mirror"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/workdir"
)

// source says what a mirror or a copy of a tree gets, by its last scan.
func (p *project) source(t *tree) mirror.Source {
	masks := slices.Concat(t.masks, gitPointer(t), p.gitFiles(t))
	slices.SortFunc(masks, func(a, b mask.Mask) int { return strings.Compare(a.Path, b.Path) })
	source := mirror.Source{
		Dir:         t.dir,
		Masks:       masks,
		Hider:       t.scanner.Hider,
		MountPoints: p.mountPoints(t),
		Perms:       repo.PermsIn(t.dir, runtime.GOOS),
	}
	if p.unmasked {
		source.Hider = func(string) func(fs.DirEntry) bool { return func(fs.DirEntry) bool { return false } }
	}
	return source
}

// mountPoints lists the directories of a tree at which a cache is mounted, or another tree with masks of its own.
func (p *project) mountPoints(t *tree) []string {
	dirs := slices.Clone(t.cached)
	for _, other := range p.trees {
		if below, inside := strings.CutPrefix(other.target, t.target+"/"); inside {
			dirs = append(dirs, below)
		}
	}
	return dirs
}

// gitPointer returns a stand-in for a worktree's .git file, if that names its git directory by a path of Windows.
func gitPointer(t *tree) []mask.Mask {
	content, _ := fsinfo.ReadFile(filepath.Join(t.dir, ".git"), 4<<10) // mostly it is a directory
	target, isPointer := strings.CutPrefix(strings.TrimSpace(string(content)), "gitdir: ")
	if !isPointer || workdir.Inside(target) == target || mask.Covers(t.masks, ".git") {
		return nil
	}
	return []mask.Mask{{Path: ".git", Content: "gitdir: " + workdir.Inside(target) + "\n"}}
}
