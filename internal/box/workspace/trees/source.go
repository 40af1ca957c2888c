package trees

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

// Source says what a mirror or a copy of a tree gets, by its last scan.
func (p *Project) Source(t *Tree) mirror.Source {
	masks := slices.Concat(t.Masks, gitPointer(t), p.GitFiles(t))
	slices.SortFunc(masks, func(a, b mask.Mask) int { return strings.Compare(a.Path, b.Path) })
	source := mirror.Source{
		Dir:         t.Dir,
		Masks:       masks,
		Hider:       t.Scanner.Hider,
		MountPoints: p.MountPoints(t),
		Perms:       repo.PermsIn(t.Dir, runtime.GOOS),
	}
	if p.Unmasked {
		source.Hider = func(string) func(fs.DirEntry) bool { return func(fs.DirEntry) bool { return false } }
	}
	return source
}

// MountPoints lists the directories of a tree at which a cache is mounted, or another tree with masks of its own.
func (p *Project) MountPoints(t *Tree) []string {
	dirs := slices.Clone(t.Cached)
	for _, other := range p.Trees {
		if below, inside := strings.CutPrefix(other.Target, t.Target+"/"); inside {
			dirs = append(dirs, below)
		}
	}
	return dirs
}

// gitPointer returns a stand-in for a worktree's .git file, if that names its git directory by a path of Windows.
func gitPointer(t *Tree) []mask.Mask {
	content, _ := fsinfo.ReadFile(filepath.Join(t.Dir, ".git"), 4<<10) // mostly it is a directory
	target, isPointer := strings.CutPrefix(strings.TrimSpace(string(content)), "gitdir: ")
	if !isPointer || workdir.Inside(target) == target || mask.Covers(t.Masks, ".git") {
		return nil
	}
	return []mask.Mask{{Path: ".git", Content: "gitdir: " + workdir.Inside(target) + "\n"}}
}
