package workspace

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
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A project is what a sandbox sees of the host. Its first tree is the working directory.
type project struct {
	host  *host.Host
	trees []*tree
	// caches holds those that the sandbox gets, of which some may lie in a tree.
	caches []image.Cache
	// partial is set if the rest of the repository is out of sight.
	partial bool
	notices []string
	// lateSockets, if set, is the time after which a socket or FIFO that is made needs no mask.
	lateSockets time.Time
	// unmasked turns every mask off, for the controls of boundary tests.
	unmasked bool

	// masker is nil if values are not masked. It knows those that the trees had at caughtUp.
	masker   *secrets.Masker
	caughtUp time.Time
	// gitViews belongs to the latest container. With wholeHistory there are none.
	gitViews     []*gitView
	wholeHistory bool
	progress     func(line string)
}

// A tree is one directory of the host.
type tree struct {
	dir, target string
	// stageable is set for the working directory, and a linked worktree's git directory.
	stageable bool
	// writable is set for the working directory in mode read-write.
	writable bool
	// mustCopy says why no container may have the tree itself, or is "".
	mustCopy string

	// cached lists the paths in it at which the sandbox has a cache instead.
	cached  []string
	scanner *mask.Scanner
	ignores func() *repo.Ignores
	stage   *stage // nil unless staged

	// The rest belongs to the latest container.
	masks []mask.Mask
	// covers reports whether the container hides a file that needs this mask now.
	// It is nil for a copy, in which nothing can be that appears on the host later.
	covers func(needed mask.Mask) bool
}

func (t *tree) inside(file string) string { return path.Join(t.target, file) }

// hides reports whether the running container has a mask at or above a path.
func (t *tree) hides(file wire.Path) bool { return mask.Covers(t.masks, string(file)) }

func (p *project) main() *tree { return p.trees[0] }

// open adds the working directory, the git directories that it needs, and the policy's mounts.
func (p *project) open(dir string, rules policy.Policy) error {
	if rules.Mode != policy.ReadOnly && insideProtected(dir, rules) {
		return fmt.Errorf("%s is or lies in a protected path; use mode read-only, or add it to the policy's unprotect", dir)
	}
	if err := p.addMain(dir, rules); err != nil {
		return err
	}
	if err := p.addRepository(dir, rules); err != nil {
		return err
	}
	own := slices.Clone(p.trees)
	for _, m := range rules.Mounts {
		if err := p.add(&tree{dir: m.Source, target: path.Clean(m.Target)}, rules, func(*mask.Rules) {}); err != nil {
			return fmt.Errorf("the policy's mount at %s: %w", m.Target, err)
		}
	}
	return checkOverlaps(own, p.caches, rules.Mounts)
}

// checkOverlaps refuses mounts and caches that lie in or above another, or the project.
// A mount point inside a tree would have to be made in it, and one above would bring its own masks out of line.
// The exception is a cache that is meant to lie in the project.
func checkOverlaps(own []*tree, caches []image.Cache, mounts []policy.Mount) error {
	var targets []string
	for _, c := range caches {
		if c.Replaces == "" || fsinfo.Contains(c.Replaces, own[0].dir) {
			targets = append(targets, c.Target)
		}
	}
	for _, m := range mounts {
		targets = append(targets, m.Target)
	}
	for i, target := range targets {
		others := slices.Clone(targets[:i])
		for _, t := range own {
			others = append(others, t.target)
		}
		for _, other := range others {
			a := path.Clean(target) + "/"
			b := path.Clean(other) + "/"
			if strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
				return fmt.Errorf("the policy's mount or cache at %s overlaps %s; choose another place", target, other)
			}
		}
	}
	return nil
}

// insideProtected keeps a caller from lifting a protection by naming the protected directory itself.
// It looks no higher than the repository's root: agents keep whole worktrees in .claude and the like.
func insideProtected(dir string, rules policy.Policy) bool {
	root := filepath.Dir(filepath.Dir(dir))
	if repository, found := repo.Find(dir); found {
		root = repository.Root
	}
	below, _ := filepath.Rel(root, dir)
	if below == "." {
		return false
	}
	below = filepath.ToSlash(below)
	protection := protect.New(root, rules.Protect, rules.Unprotect)
	return protection.Protected(below, true) || protection.Protected(below, false)
}

func (p *project) addMain(dir string, rules policy.Policy) error {
	main := &tree{dir: dir, stageable: true, writable: rules.Mode == policy.ReadWrite}
	if !main.writable {
		return p.add(main, rules, func(*mask.Rules) {})
	}
	listing, _, err := mask.List(p.host.Env, dir, rules)
	if err != nil {
		return err
	}
	protection := protect.New(dir, rules.Protect, rules.Unprotect)
	protection = protection.With(protection.Reached(p.host.Env, dir, listing.Links, listing.Repositories))
	return p.add(main, rules, func(r *mask.Rules) { r.Protected = protection.Protected })
}

func (p *project) addRepository(dir string, rules policy.Policy) error {
	repository, found := repo.Find(dir)
	if !found {
		return nil
	}
	p.partial = repository.Root != dir && !rules.MountRepository
	if p.partial {
		p.notices = append(p.notices, fmt.Sprintf(
			"Only %s is mounted, so git, its history and the rest of the repository are out of the delegate's sight. "+
				"To include them, name %s as the working directory, or set mount_repository in the policy.",
			dir, repository.Root))
		return nil
	}
	if below, _ := filepath.Rel(repository.Root, dir); below != "." {
		skipMain := func(r *mask.Rules) { r.Skip = filepath.ToSlash(below) }
		if err := p.add(&tree{dir: repository.Root}, rules, skipMain); err != nil {
			return fmt.Errorf("mount_repository: %w", err)
		}
	}
	switch {
	case repository.GitDir == "":
		p.notices = append(p.notices, "Git does not work in the sandbox: .git names a directory that does not point back "+
			"at this one, so that is not mounted. If the worktree was moved, run `git worktree repair`.")
	case !fsinfo.Contains(repository.Root, repository.CommonDir):
		gitDir := &tree{dir: repository.CommonDir, stageable: true}
		if err := p.add(gitDir, policy.Policy{Mode: rules.Mode}, func(r *mask.Rules) { r.GitDir = true }); err != nil {
			return fmt.Errorf("the git directory of %s: %w", dir, err)
		}
	}
	return nil
}

// add puts a tree through the refusals of a working directory, and gives it its scanner.
func (p *project) add(t *tree, rules policy.Policy, adjust func(*mask.Rules)) (err error) {
	t.dir, err = workdir.Resolve(p.host.Env, t.dir)
	if err != nil {
		return err
	}
	masking, err := mask.RulesFor(p.host.Env, t.dir, rules)
	if err != nil {
		return err
	}
	masking.KeepNames = t.stageable && rules.Mode != policy.ReadOnly
	masking.GitDir = strings.Contains(filepath.ToSlash(t.dir)+"/", ".git/")
	adjust(&masking)
	t.target = cmp.Or(t.target, workdir.Inside(t.dir))
	for _, c := range p.caches {
		below, inside := strings.CutPrefix(c.Target, t.target+"/")
		if inside && c.Replaces != "" && !strings.HasPrefix(below, masking.Skip+"/") {
			t.cached = append(t.cached, below)
		}
	}
	masking.Cached = t.cached
	t.scanner, err = mask.NewScanner(t.dir, masking, p.host.Listings)
	if err != nil {
		return err
	}
	t.ignores = sync.OnceValue(func() *repo.Ignores { return repo.NewIgnores(t.dir, nil) })
	p.trees = append(p.trees, t)
	return nil
}

func (p *project) close() {
	for _, t := range p.trees {
		t.scanner.Close()
	}
}
