package box

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A project is what a sandbox sees of the host. Its first tree is the working directory.
type project struct {
	host  *host.Host
	trees []*tree
	// partial is set if the rest of the repository is out of sight.
	partial bool
	notices []string
	// lateSockets, if set, is the time after which a socket or FIFO that is made needs no mask.
	lateSockets time.Time
	// unmasked turns every mask off, for the controls of boundary tests.
	unmasked bool
}

// A tree is one directory of the host.
type tree struct {
	dir, target string
	// stageable is set for the working directory, and a linked worktree's git directory.
	stageable bool
	// writable is set for the working directory in mode read-write.
	writable bool
	// copied is set if the container gets a copy, so that nothing on the host can be uncovered.
	copied bool
	// sent holds what a staged copy was given.
	sent map[string]sentFile

	scanner *mask.Scanner
	masks   []mask.Mask // those of the running container
	ignores func() *repo.Ignores
	stage   *stage // nil unless staged
}

func (t *tree) inside(file string) string { return path.Join(t.target, file) }

// hides reports whether the running container has a mask at or above a path.
func (t *tree) hides(file wire.Path) bool { return mask.Covers(t.masks, string(file)) }

func openProject(h *host.Host, dir string, rules policy.Policy) (_ *project, err error) {
	p := &project{host: h}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if rules.Mode != policy.ReadOnly && insideProtected(dir, rules) {
		return nil, fmt.Errorf("%s is or lies in a protected path; use mode read-only, or add it to the policy's unprotect", dir)
	}
	main := &tree{dir: dir, stageable: true, writable: rules.Mode == policy.ReadWrite}
	protection := protect.New(dir, rules.Protect, rules.Unprotect)
	if main.writable {
		listing, _, err := mask.List(h.Env, dir, rules)
		if err != nil {
			return nil, err
		}
		protection = protection.With(protection.Reached(h.Env, dir, listing.Links, listing.Repositories))
	}
	if err := p.add(main, rules, func(r *mask.Rules) {
		if main.writable {
			r.Protected = protection.Protected
		}
	}); err != nil {
		return nil, err
	}
	if err := p.addRepository(dir, rules); err != nil {
		return nil, err
	}
	for _, m := range rules.Mounts {
		if err := p.add(&tree{dir: m.Source, target: path.Clean(m.Target)}, rules, func(*mask.Rules) {}); err != nil {
			return nil, fmt.Errorf("the policy's mount at %s: %w", m.Target, err)
		}
	}
	// A mount point inside a tree would have to be made in it, and one above would bring its own masks out of line.
	targets := slices.Clone(rules.Image.Caches)
	for _, m := range rules.Mounts {
		targets = append(targets, m.Target)
	}
	own := len(p.trees) - len(rules.Mounts)
	for i, target := range targets {
		others := slices.Clone(targets[:i])
		for _, t := range p.trees[:own] {
			others = append(others, t.target)
		}
		for _, other := range others {
			if a, b := path.Clean(target)+"/", path.Clean(other)+"/"; strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
				return nil, fmt.Errorf("the policy's mount or cache at %s overlaps %s; choose another place", target, other)
			}
		}
	}
	return p, nil
}

// insideProtected keeps a caller from lifting a protection by naming the protected directory itself.
// It looks no higher than the repository's root: agents keep whole worktrees in .claude and the like.
func insideProtected(dir string, rules policy.Policy) bool {
	root := filepath.Dir(filepath.Dir(dir))
	if repository, found := repo.Find(dir); found {
		root = repository.Root
	}
	below, _ := filepath.Rel(root, dir)
	protected := protect.New(root, rules.Protect, rules.Unprotect)
	return below != "." && (protected.Protected(filepath.ToSlash(below), true) || protected.Protected(filepath.ToSlash(below), false))
}

func (p *project) addRepository(dir string, rules policy.Policy) error {
	repository, found := repo.Find(dir)
	if !found {
		return nil
	}
	if p.partial = repository.Root != dir && !rules.MountRepository; p.partial {
		p.notices = append(p.notices, fmt.Sprintf("Only %s is mounted, so git, its history and the rest of the repository are out of the delegate's sight. To include them, name %s as the working directory, or set mount_repository in the policy.", dir, repository.Root))
		return nil
	}
	if below, _ := filepath.Rel(repository.Root, dir); below != "." {
		if err := p.add(&tree{dir: repository.Root}, rules, func(r *mask.Rules) { r.Skip = filepath.ToSlash(below) }); err != nil {
			return fmt.Errorf("mount_repository: %w", err)
		}
	}
	switch {
	case repository.GitDir == "":
		p.notices = append(p.notices, "Git does not work in the sandbox: .git names a directory that does not point back at this one, so that is not mounted. If the worktree was moved, run `git worktree repair`.")
	case !fsinfo.Contains(repository.Root, repository.CommonDir):
		if err := p.add(&tree{dir: repository.CommonDir, stageable: true}, policy.Policy{Mode: rules.Mode}, func(r *mask.Rules) { r.GitDir = true }); err != nil {
			return fmt.Errorf("the git directory of %s: %w", dir, err)
		}
	}
	return nil
}

// add puts a tree through the refusals of a working directory, and gives it its masks.
func (p *project) add(t *tree, rules policy.Policy, adjust func(*mask.Rules)) (err error) {
	if t.dir, err = workdir.Resolve(p.host.Env, t.dir); err != nil {
		return err
	}
	masking, err := mask.RulesFor(p.host.Env, t.dir, rules)
	if err != nil {
		return err
	}
	masking.KeepNames = t.stageable && rules.Mode != policy.ReadOnly
	masking.GitDir = strings.Contains(filepath.ToSlash(t.dir)+"/", ".git/")
	adjust(&masking)
	if t.scanner, err = mask.NewScanner(t.dir, masking, p.host.Listings); err != nil {
		return err
	}
	t.target, t.ignores = cmp.Or(t.target, workdir.Inside(t.dir)), sync.OnceValue(func() *repo.Ignores { return repo.NewIgnores(t.dir, nil) })
	p.trees = append(p.trees, t)
	return nil
}

func (p *project) close() {
	for _, t := range p.trees {
		t.scanner.Close()
	}
}

func (p *project) needed(t *tree) ([]mask.Mask, error) {
	masks, err := t.scanner.Masks()
	if p.unmasked {
		return nil, err
	}
	if !p.lateSockets.IsZero() {
		masks = slices.DeleteFunc(slices.Clone(masks), func(m mask.Mask) bool { return m.Kind == mask.Special && m.MadeAfter(p.lateSockets) })
	}
	return masks, err
}

// scan finds the masks for the next container.
func (p *project) scan() (err error) {
	for _, t := range p.trees {
		if t.masks, err = p.needed(t); err != nil {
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

// masksMoved reports whether any tree needs other masks than when it was last scanned.
func (p *project) masksMoved() bool {
	return slices.ContainsFunc(p.trees, func(t *tree) bool {
		now, err := p.needed(t)
		return err == nil && !t.copied && !slices.EqualFunc(now, t.masks, mask.Mask.Same)
	})
}

// uncovered returns a path that the running container must have masked and has not, and a secret among
// those, which its commands may have read. Masks are checked on every call: an editor that saves by rename detaches them.
func (p *project) uncovered() (lacking, secret string, err error) {
	for _, t := range p.trees {
		if t.copied {
			continue
		}
		needed, err := p.needed(t)
		if err != nil {
			return "", "", err
		}
		if slices.EqualFunc(needed, t.masks, mask.Mask.Same) {
			continue
		}
		for _, m := range needed {
			if t.covers(m) {
				continue
			}
			// In a writable tree, a new file with a secret's name is most likely the delegate's own.
			if lacking = m.Path; m.Kind == mask.Secret && (!t.writable || mask.Covers(t.masks, m.Path)) {
				secret = m.Path
			}
		}
	}
	return lacking, secret, nil
}
