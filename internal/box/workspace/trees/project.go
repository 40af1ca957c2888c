// Package trees says which directories of the host a sandbox sees, and what must be hidden in them: secret files,
// their versions in git, and sockets. It also packs a directory, without those, for a container that gets a copy.
package trees

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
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

// A Project is what a sandbox sees of the host. Fill in the first fields, and call Open.
type Project struct {
	Host *host.Host
	// Caches holds those that the sandbox gets, of which some may lie in a tree.
	Caches []image.Cache
	// Attachments, if set, is a directory in Paddock's state that the sandbox can read at wire.AttachmentDir.
	Attachments string
	// Masker is nil if values are not masked.
	Masker *secrets.Masker
	// WholeHistory lets git show hidden files. Unmasked turns every mask off, for the controls of boundary tests.
	WholeHistory, Unmasked bool
	Progress               func(line string)

	// Trees starts with the working directory.
	Trees []*Tree
	// Partial is set if the rest of the repository is out of sight.
	Partial bool
	Notices []string

	// caughtUp is when the masker last read the trees' secret values.
	caughtUp time.Time
	// gitViews belongs to the latest container.
	gitViews []*gitView
}

// A Tree is one directory of the host.
type Tree struct {
	// Dir is its path on the host, and Target that in the sandbox.
	Dir, Target string
	// Stageable is set for the working directory and a linked worktree's git directory, and Staged if the mode lets
	// the delegate change those.
	Stageable, Staged bool
	// Writable is set for the working directory in mode read-write.
	Writable bool
	// MustCopy says why no container may have the tree itself, or is "".
	MustCopy string
	// Cached lists the paths in it at which the sandbox has a cache instead.
	Cached  []string
	Scanner *mask.Scanner

	// The rest belongs to the latest container.
	Masks []mask.Mask
	// Covers reports whether the container hides a file that needs this mask now.
	// It is nil for a copy, in which nothing can be that appears on the host later.
	Covers func(needed mask.Mask) bool
}

// Inside returns the path that a file of the tree has in the sandbox.
func (t *Tree) Inside(file string) string { return path.Join(t.Target, file) }

// Hides reports whether the running container has a mask at or above a path.
func (t *Tree) Hides(file wire.Path) bool { return mask.Covers(t.Masks, string(file)) }

// Main returns the working directory.
func (p *Project) Main() *Tree { return p.Trees[0] }

// Open adds the working directory, the git directories that it needs, and the policy's mounts.
func (p *Project) Open(dir string, rules policy.Policy) error {
	if rules.Mode != policy.ReadOnly && insideProtected(dir, rules) {
		return fmt.Errorf("%s is or lies in a protected path; use mode read-only, or add it to the policy's unprotect", dir)
	}
	main := &Tree{Dir: dir, Stageable: true, Writable: rules.Mode == policy.ReadWrite}
	if err := p.add(main, rules, func(*mask.Rules) {}); err != nil {
		return err
	}
	if err := p.addRepository(dir, rules); err != nil {
		return err
	}
	own := slices.Clone(p.Trees)
	for _, m := range rules.Mounts {
		if err := p.add(&Tree{Dir: m.Source, Target: path.Clean(m.Target)}, rules, func(*mask.Rules) {}); err != nil {
			return fmt.Errorf("the policy's mount at %s: %w", m.Target, err)
		}
	}
	if p.Attachments != "" {
		attached := &Tree{Dir: p.Attachments, Target: wire.AttachmentDir}
		if err := p.addUnchecked(attached, policy.Policy{}, func(*mask.Rules) {}); err != nil {
			return fmt.Errorf("the attachments: %w", err)
		}
	}
	return checkOverlaps(own, p.Caches, rules.Mounts)
}

// checkOverlaps refuses mounts and caches that lie in or above another, or the project.
// A mount point inside a tree would have to be made in it, and one above would bring its own masks out of line.
// The exception is a cache that is meant to lie in the project.
func checkOverlaps(own []*Tree, caches []image.Cache, mounts []policy.Mount) error {
	var targets []string
	for _, c := range caches {
		if c.Replaces == "" || fsinfo.Contains(c.Replaces, own[0].Dir) {
			targets = append(targets, c.Target)
		}
	}
	for _, m := range mounts {
		targets = append(targets, m.Target)
	}
	for i, target := range targets {
		others := slices.Clone(targets[:i])
		for _, t := range own {
			others = append(others, t.Target)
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

func (p *Project) addRepository(dir string, rules policy.Policy) error {
	repository, found := repo.Find(dir)
	if !found {
		return nil
	}
	p.Partial = repository.Root != dir && !rules.MountRepository
	if p.Partial {
		p.Notices = append(p.Notices, fmt.Sprintf(
			"Only %s is mounted, so git, its history and the rest of the repository are out of the delegate's sight. "+
				"To include them, name %s as the working directory, or set mount_repository in the policy.",
			dir, repository.Root))
		return nil
	}
	if below, _ := filepath.Rel(repository.Root, dir); below != "." {
		skipMain := func(r *mask.Rules) { r.Skip = filepath.ToSlash(below) }
		if err := p.add(&Tree{Dir: repository.Root}, rules, skipMain); err != nil {
			return fmt.Errorf("mount_repository: %w", err)
		}
	}
	switch {
	case repository.GitDir == "":
		p.Notices = append(p.Notices, "Git does not work in the sandbox: .git names a directory that does not point back "+
			"at this one, so that is not mounted. If the worktree was moved, run `git worktree repair`.")
	case !fsinfo.Contains(repository.Root, repository.CommonDir):
		gitDir := &Tree{Dir: repository.CommonDir, Stageable: true}
		if err := p.add(gitDir, policy.Policy{Mode: rules.Mode}, func(r *mask.Rules) { r.GitDir = true }); err != nil {
			return fmt.Errorf("the git directory of %s: %w", dir, err)
		}
	}
	p.addAlternates(repository)
	return nil
}

// addAlternates lets git read the objects that a repository borrows from others. Only git depends on that.
func (p *Project) addAlternates(repository repo.Repo) {
	const notice = "Git may miss objects in the sandbox: the repository borrows them from %s, which is not mounted, since %s. " +
		"`git repack -a -d` copies them in."
	borrowed, unrelated := repository.Alternates()
	for _, alternate := range unrelated {
		p.Notices = append(p.Notices, fmt.Sprintf(notice, alternate.Dir, "it has no commit of this branch"))
	}
	for _, alternate := range borrowed {
		if slices.ContainsFunc(p.Trees, func(t *Tree) bool { return fsinfo.Contains(t.Dir, alternate.Dir) }) {
			continue
		}
		objects := &Tree{Dir: alternate.Dir, Target: workdir.Inside(alternate.Named)}
		if err := p.add(objects, policy.Policy{}, func(r *mask.Rules) { r.GitDir = true }); err != nil {
			p.Notices = append(p.Notices, fmt.Sprintf(notice, alternate.Dir, err))
		}
	}
}

// add puts a tree through the refusals of a working directory.
func (p *Project) add(t *Tree, rules policy.Policy, adjust func(*mask.Rules)) (err error) {
	t.Dir, err = workdir.Resolve(p.Host.Env, t.Dir)
	if err != nil {
		return err
	}
	return p.addUnchecked(t, rules, adjust)
}

// addUnchecked gives a tree its scanner.
func (p *Project) addUnchecked(t *Tree, rules policy.Policy, adjust func(*mask.Rules)) error {
	masking, err := mask.RulesFor(p.Host.Env, t.Dir, rules)
	if err != nil {
		return err
	}
	t.Staged = t.Writable || t.Stageable && rules.Mode == policy.Staged
	masking.KeepNames = t.Staged
	masking.GitDir = strings.Contains(filepath.ToSlash(t.Dir)+"/", ".git/")
	adjust(&masking)
	t.Target = cmp.Or(t.Target, workdir.Inside(t.Dir))
	for _, c := range p.Caches {
		below, inside := strings.CutPrefix(c.Target, t.Target+"/")
		if inside && c.Replaces != "" && !strings.HasPrefix(below, masking.Skip+"/") {
			t.Cached = append(t.Cached, below)
		}
	}
	masking.Cached = t.Cached
	t.Scanner, err = mask.NewScanner(t.Dir, masking, p.Host.Listings)
	if err != nil {
		return err
	}
	p.Trees = append(p.Trees, t)
	return nil
}

// Close hands the trees' listings to the next sandbox.
func (p *Project) Close() {
	for _, t := range p.Trees {
		t.Scanner.Close()
	}
}
