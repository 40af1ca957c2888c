package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
)

// protectedPaths keeps a read-write delegate off the protected paths of a tree. Those that exist are read-only mounts.
// One that does not exist cannot be a mount without a placeholder in the user's tree, so it is dealt with after the call.
type protectedPaths struct {
	env  env.Env
	tree *tree
	// links holds the target of each protected symlink, which no mount can cover.
	links map[string]string
}

// pins returns the mounts that keep protected paths as they are, and every mask where it is:
// a directory that is a mount point cannot be renamed.
func (p *protectedPaths) pins() []engine.Mount {
	t := p.tree
	readOnly := p.resolve()
	pinned := slices.Clone(readOnly)
	var hidden []mask.Mask
	for _, m := range t.masks {
		pinned = append(pinned, m.Path)
		if m.Kind != mask.Protected {
			hidden = append(hidden, m)
		}
	}
	writable := map[string]bool{}
	for _, file := range pinned {
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			isAbove := func(other string) bool { return strings.HasPrefix(dir+"/", other+"/") }
			writable[dir] = !slices.ContainsFunc(readOnly, isAbove)
		}
	}
	for _, file := range readOnly {
		if !mask.Covers(hidden, file) {
			writable[file] = false
		}
	}
	var mounts []engine.Mount
	for _, file := range slices.Sorted(maps.Keys(writable)) {
		source := filepath.Join(t.dir, file)
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: source, Target: t.inside(file), Writable: writable[file]})
	}
	return mounts
}

// resolve returns where in the tree the protected paths really are, and remembers which of them are symlinks.
func (p *protectedPaths) resolve() (found []string) {
	p.links = map[string]string{}
	for _, m := range p.tree.masks {
		if m.Kind != mask.Protected {
			continue
		}
		file := filepath.Join(p.tree.dir, m.Path)
		if target, err := os.Readlink(file); err == nil {
			p.links[m.Path] = target
		}
		actual, _ := filepath.EvalSymlinks(file)
		if relative, err := filepath.Rel(p.tree.dir, actual); err == nil && filepath.IsLocal(relative) && relative != "." {
			found = append(found, filepath.ToSlash(relative))
		}
	}
	return found
}

// removePlaceholders removes what the engine made to mount on, where a file vanished during the start.
func (p *protectedPaths) removePlaceholders(since time.Time) {
	for _, m := range p.tree.masks {
		file := filepath.Join(p.tree.dir, m.Path)
		info, err := os.Lstat(file)
		if err != nil || !info.IsDir() && info.Size() > 0 {
			continue
		}
		if m.Replaced(info) && fsinfo.Born(file, info).After(since) {
			_ = os.Remove(file) // a directory with content stays
		}
	}
}

// inspect ends a call's processes, and undoes what they did to protected paths. It returns a note on each.
func (p *protectedPaths) inspect(ctx context.Context, l *link.Link) (notes []string, err error) {
	if l.KillAll(ctx) != nil {
		_ = l.Close() // that ends them too
	}
	root, err := os.OpenRoot(p.tree.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	changed, err := p.newProtected(root)
	for file := range p.links {
		if !slices.Contains(changed, file) {
			changed = append(changed, file)
		}
	}
	for _, file := range changed {
		target, wasLink := p.links[file]
		if now, _ := root.Readlink(file); wasLink && now == target {
			continue
		}
		if _, statErr := root.Lstat(file); statErr == nil {
			where, moveErr := moveOut(p.env, root, file)
			err = errors.Join(err, moveErr)
			notes = append(notes, patch.Quote(file)+" is a protected path, so it was moved out of the project, to "+where+".")
		}
		if wasLink {
			err = errors.Join(err, root.Symlink(target, file))
			notes = append(notes, patch.Quote(file)+" is a protected link, so it was put back.")
		}
	}
	return notes, err
}

// newProtected lists the protected paths that the container has no mount for. It does so beside an error too.
func (p *protectedPaths) newProtected(root *os.Root) ([]string, error) {
	for {
		// The scan must not give up because the delegate made too many things to hide, or closed the top directory.
		err := reopen(root, ".")
		masks, scanErr := p.tree.scanner.All()
		err = cmp.Or(err, scanErr)
		var made []string
		opened := false
		for _, m := range masks {
			switch {
			case slices.ContainsFunc(p.tree.masks, func(old mask.Mask) bool { return old.Path == m.Path }):
			case m.Protected:
				made = append(made, m.Path)
			case m.Kind == mask.Unlistable:
				// A directory that was closed could hide one.
				opened = true
				err = cmp.Or(err, root.Chmod(m.Path, 0o700))
			}
		}
		if !opened || err != nil {
			return made, err
		}
	}
}

// reopen gives a directory's owner back the permissions that a delegate took away.
func reopen(root *os.Root, dir string) error {
	info, err := root.Lstat(dir)
	if err != nil || info.Mode()&0o700 == 0o700 || !info.IsDir() {
		return err
	}
	return root.Chmod(dir, info.Mode().Perm()|0o700)
}

// moveOut moves a path of the project into the state directory, and returns where it is now.
func moveOut(e env.Env, root *os.Root, file string) (string, error) {
	dir, err := e.StateDir("quarantine", time.Now().UTC().Format("20060102-150405-")+changes.NewName()[:6])
	from := filepath.Join(root.Name(), file)
	to := filepath.Join(dir, path.Base(file))
	err = errors.Join(err, reopen(root, path.Dir(file)), reopen(root, file))
	if err == nil && os.Rename(from, to) == nil {
		return to, nil
	}
	// Across file systems it takes a copy. The original goes even if that is not whole.
	if info, err := root.Lstat(file); err == nil && info.IsDir() {
		inside, _ := fs.Sub(root.FS(), file)
		_ = os.CopyFS(to, inside)
	} else if content, err := fsinfo.ReadFile(from, changes.MaxFile); err == nil && info.Mode().IsRegular() {
		_ = os.WriteFile(to, content, 0o600)
	}
	return to, changes.RemoveAll(from)
}
