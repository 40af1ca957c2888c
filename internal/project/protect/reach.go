package protect

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

// maxLinks ends a circle of symlinks, as the kernel does.
const maxLinks = 40

// hookNames matter where git looks for hooks in a directory that holds the whole tree.
var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
	prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update
	proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite
	sendemail-validate post-index-change`)

// Reached returns the paths of the tree at root that are as good as protected: what a protected symlink leads to,
// what git is told to read or run, and the data of a bare repository. It starts from the symlinks and the repositories
// that it is given, from the symlinks at the top, and from the tree's own repository. The paths need not exist.
func (r Rules) Reached(e env.Env, root string, links, repositories []string) []string {
	s := &search{env: e, root: root, found: map[string]bool{}}
	top, _ := os.ReadDir(root)
	links = slices.Clip(links)
	for _, entry := range top {
		if entry.Type()&fs.ModeSymlink != 0 {
			links = append(links, entry.Name())
		}
	}
	if own, found := repo.Find(root); found {
		s.addRepository(own)
	}
	for _, dir := range append([]string{"."}, repositories...) {
		s.addDirectory(dir)
	}
	// What a link leads to may hold further links.
	for {
		before := len(s.found)
		rules := r.With(slices.Collect(maps.Keys(s.found)))
		for _, link := range links {
			s.addLink(rules, link)
		}
		if len(s.found) == before {
			return slices.Sorted(maps.Keys(s.found))
		}
	}
}

// A search gathers the paths that Reached returns.
type search struct {
	env   env.Env
	root  string
	found map[string]bool
}

func (s *search) addDirectory(dir string) {
	absolute := filepath.Join(s.root, dir)
	if nested, found := repo.At(absolute); found && dir != "." {
		s.addRepository(nested)
	}
	bare := repo.IsGitDir(func(name string) bool { return fsinfo.Exists(filepath.Join(absolute, name)) })
	if !bare || strings.Contains("/"+dir+"/", "/.git/") {
		return
	}
	s.addRepository(repo.Repo{Root: absolute, GitDir: absolute, CommonDir: absolute})
	for _, name := range []string{"HEAD", "objects", "refs", "packed-refs", "info", "commondir"} {
		s.add(filepath.Join(absolute, name))
	}
}

func (s *search) addRepository(repository repo.Repo) {
	// The git directory may lie in the tree under another name.
	if repository.GitDir != "" && repository.GitDir != repository.Root {
		s.add(repository.GitDir)
	}
	files, hookDirs := repository.Obeyed(s.env)
	for _, file := range files {
		s.add(file)
	}
	for _, dir := range hookDirs {
		if fsinfo.Contains(dir, s.root) {
			for _, name := range hookNames {
				s.add(filepath.Join(dir, name))
			}
			continue
		}
		s.add(dir)
		hooks, _ := os.ReadDir(dir)
		for _, hook := range hooks {
			if hook.Type()&fs.ModeSymlink != 0 {
				s.add(filepath.Join(dir, hook.Name()))
			}
		}
	}
}

func (s *search) addLink(rules Rules, link string) {
	absolute := filepath.Join(s.root, link)
	switch {
	case !rules.Protected(link, false) && !rules.Protected(link, true):
		return
	case canonical(path.Base(link)) == ".github":
		s.add(filepath.Join(absolute, "workflows"))
	case rules.Protected(link, true):
		s.add(absolute)
	}
}

// add follows an absolute path name by name, and notes each symlink on the way and where it ends.
func (s *search) add(file string) {
	at, names := splitAbsolute(file)
	followed := 0
	for len(names) > 0 {
		next := filepath.Join(at, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil || followed == maxLinks {
			at = next
			continue
		}
		followed++
		s.note(next)
		more := strings.Split(filepath.ToSlash(target), "/")
		if filepath.IsAbs(target) {
			at, more = splitAbsolute(target)
		}
		names = append(more, names...)
	}
	s.note(at)
}

func splitAbsolute(file string) (top string, names []string) {
	volume := filepath.VolumeName(file)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(file[len(volume):]), "/")
}

func (s *search) note(file string) {
	if relative, err := filepath.Rel(s.root, file); err == nil && relative != "." && filepath.IsLocal(relative) {
		s.found[filepath.ToSlash(relative)] = true
	}
}
