package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// A warden keeps a read-write delegate off protected paths. Those that exist are read-only mounts.
// A path that does not exist cannot be a mount without a placeholder in the user's tree, so it is dealt with after the call.
type warden struct {
	env  env.Env
	tree *tree
	// turn lets one writing call run at a time, since each ends with the end of every process.
	turn chan struct{}
	// links holds the target of each protected symlink, which no mount can cover.
	links map[string]string
}

// pins returns the mounts that keep protected paths as they are, and every mask where it is:
// a directory that is a mount point cannot be renamed.
func (w *warden) pins() []engine.Mount {
	t, writable := w.tree, map[string]bool{}
	w.links = map[string]string{}
	var readOnly, paths []string
	for _, m := range t.masks {
		paths = append(paths, m.Path)
		if m.Kind != mask.Protected {
			continue
		}
		file := filepath.Join(t.dir, m.Path)
		if target, err := os.Readlink(file); err == nil {
			w.links[m.Path] = target
		}
		actual, _ := filepath.EvalSymlinks(file)
		if relative, err := filepath.Rel(t.dir, actual); err == nil && filepath.IsLocal(relative) && relative != "." {
			readOnly = append(readOnly, filepath.ToSlash(relative))
		}
	}
	for _, file := range slices.Concat(paths, readOnly) {
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			writable[dir] = !slices.ContainsFunc(readOnly, func(above string) bool { return strings.HasPrefix(dir+"/", above+"/") })
		}
	}
	hidden := slices.DeleteFunc(slices.Clone(t.masks), func(m mask.Mask) bool { return m.Kind == mask.Protected })
	for _, file := range readOnly {
		if !mask.Covers(hidden, file) {
			writable[file] = false
		}
	}
	var mounts []engine.Mount
	for _, file := range slices.Sorted(maps.Keys(writable)) {
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: filepath.Join(t.dir, file), Target: t.inside(file), Writable: writable[file]})
	}
	return mounts
}

// removePlaceholders removes what the engine made to mount on, where a file vanished during the start.
func (w *warden) removePlaceholders(since time.Time) {
	for _, m := range w.tree.masks {
		file := filepath.Join(w.tree.dir, m.Path)
		if info, err := os.Lstat(file); err == nil && (info.IsDir() || info.Size() == 0) && m.Replaced(info) && fsinfo.Born(file, info).After(since) {
			_ = os.Remove(file) // a directory with content stays
		}
	}
}

// inspect ends a call's processes, and undoes what they did to protected paths. It returns a note on each.
func (w *warden) inspect(ctx context.Context, l *link) (notes []string, err error) {
	if _, err := l.call(ctx, exchange{request: wire.Request{KillAll: &wire.KillAll{}}}); err != nil {
		_ = l.close()
	}
	root, err := os.OpenRoot(w.tree.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	made, err := w.newProtected(root)
	for file, target := range w.links {
		if now, _ := root.Readlink(file); now != target && !slices.Contains(made, file) {
			made = append(made, file)
		}
	}
	for _, file := range made {
		target, wasLink := w.links[file]
		if now, _ := root.Readlink(file); wasLink && now == target {
			continue
		}
		if _, statErr := root.Lstat(file); statErr == nil {
			where, moveErr := moveOut(w.env, root, file)
			notes, err = append(notes, fmt.Sprintf("%s is a protected path, so it was moved out of the project, to %s.", patch.Quote(file), where)), errors.Join(err, moveErr)
		}
		if wasLink {
			notes, err = append(notes, patch.Quote(file)+" is a protected link, so it was put back."), errors.Join(err, root.Symlink(target, file))
		}
	}
	return notes, err
}

// newProtected lists the protected paths that the container has no mount for.
func (w *warden) newProtected(root *os.Root) (made []string, err error) {
	for again := true; again && err == nil; {
		// The scan must not give up because the delegate made too many things to hide, or closed the top directory.
		err = reopen(root, ".")
		masks, scanErr := w.tree.scanner.All()
		made, again, err = nil, false, cmp.Or(err, scanErr)
		for _, m := range masks {
			switch known := slices.ContainsFunc(w.tree.masks, func(old mask.Mask) bool { return old.Path == m.Path }); {
			case known:
			case m.Protected:
				made = append(made, m.Path)
			case m.Kind == mask.Unlistable:
				// A directory that was closed could hide one.
				again, err = true, cmp.Or(err, root.Chmod(m.Path, 0o700))
			}
		}
	}
	return made, err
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
	from, to := filepath.Join(root.Name(), file), filepath.Join(dir, path.Base(file))
	if err = errors.Join(err, reopen(root, path.Dir(file)), reopen(root, file)); err == nil && os.Rename(from, to) == nil {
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
