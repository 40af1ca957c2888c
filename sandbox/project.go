package sandbox

import (
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/repo"
	"github.com/paddock/paddock/internal/workdir"
)

// A project is what a sandbox sees of the host: the working directory, and after it
// the git directory of a linked worktree or submodule.
type project struct {
	trees        []*tree
	subdirectory bool
	notices      []string
}

type tree struct {
	dir     string
	scanner *mask.Scanner
	masks   []mask.Mask // those of the running container
	ignores func() *repo.Ignores
	stage   *stage // nil unless staged
}

func (t *tree) inside(file string) string { return path.Join(workdir.Inside(t.dir), file) }

func openProject(dir string, rules mask.Rules) (*project, error) {
	p := &project{}
	dirs := []string{dir}
	switch repository, found := repo.Find(dir); {
	case !found:
	case repository.Root != dir:
		p.subdirectory = true
		p.notices = append(p.notices, fmt.Sprintf("Only %s is mounted, so git, its history and the rest of the repository are out of the delegate's sight. To include them, name %s as the working directory.", dir, repository.Root))
	case repository.GitDir == "":
		p.notices = append(p.notices, "Git does not work in the sandbox: .git names a directory that does not point back at this one, so that is not mounted. If the worktree was moved, run `git worktree repair`.")
	case !fsinfo.Contains(dir, repository.CommonDir):
		gitDir, err := workdir.Resolve(repository.CommonDir)
		if err != nil {
			return nil, fmt.Errorf("the git directory of %s: %w", dir, err)
		}
		dirs = append(dirs, gitDir)
	}
	var err error
	if rules.Private, err = workdir.Private(); err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		scanner, err := mask.NewScanner(dir, rules)
		if err != nil {
			p.close()
			return nil, err
		}
		p.trees = append(p.trees, &tree{dir: dir, scanner: scanner, ignores: sync.OnceValue(func() *repo.Ignores { return repo.NewIgnores(dir) })})
	}
	return p, nil
}

func (p *project) close() {
	for _, t := range p.trees {
		t.scanner.Close()
	}
}

// scan finds the masks for the next container.
func (p *project) scan() (err error) {
	for _, t := range p.trees {
		if t.masks, err = t.scanner.Masks(); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) covers(needed mask.Mask) bool {
	if t.stage != nil {
		return t.stage.method.covers(needed)
	}
	return slices.ContainsFunc(t.masks, needed.Same)
}

// masksMoved reports whether the tree needs other masks than when it was last scanned.
func (t *tree) masksMoved() bool {
	now, err := t.scanner.Masks()
	return err == nil && !slices.EqualFunc(now, t.masks, mask.Mask.Same)
}

// uncovered returns the masks that the running container needs and lacks.
// Masks are checked on every call: an editor that saves by rename detaches them.
func (p *project) uncovered() (missing []mask.Mask, err error) {
	for _, t := range p.trees {
		needed, err := t.scanner.Masks()
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(needed, t.masks, mask.Mask.Same) {
			continue
		}
		for _, m := range needed {
			if !t.covers(m) {
				missing = append(missing, m)
			}
		}
	}
	return missing, nil
}
