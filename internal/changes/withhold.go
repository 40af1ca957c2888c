package changes

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/repo"
)

const protected = "protected: something outside the sandbox runs or obeys it"

// protection returns the rules for a record, with what protected paths led to at the start or lead to now.
func protection(e env.Env, state *State) protect.Rules {
	root := string(state.Project)
	rules := protect.New(root, state.Protect, state.Unprotect)
	reached := rules.Reached(e, root, nil, nil)
	for _, file := range state.Reached {
		reached = append(reached, string(file))
	}
	return rules.With(append(reached, plantedRepositories(state)...))
}

// plantedRepositories returns the paths by which the changes would make a bare repository, at once or with a later apply.
// Git runs what its settings name as soon as a shell's prompt looks into it.
func plantedRepositories(state *State) (paths []string) {
	staged := map[string]bool{}
	for _, f := range state.Files {
		name := strings.ToLower(path.Base(string(f.Path)))
		makesRepository := name == "head" || name == "config" || name == "commondir"
		if makesRepository && f.Pending() && f.Ours.Mode != patch.Absent {
			staged[path.Join(path.Dir(string(f.Path)), name)] = true
		}
	}
	for file := range staged {
		dir := path.Dir(file)
		has := func(name string) bool {
			info, err := os.Lstat(filepath.Join(string(state.Project), dir, name))
			return staged[path.Join(dir, strings.ToLower(name))] || err == nil && !info.IsDir()
		}
		if has("HEAD") && (has("config") || has("commondir")) {
			paths = append(paths, file, path.Join(dir, "hooks"))
		}
	}
	return paths
}

// objection says why a change must be withheld, or returns "".
func (r reviewer) objection(rules protect.Rules, f File) (string, error) {
	file := string(f.Path)
	isProtected := rules.Protected(file, false) || f.Ours.Mode == patch.Symlink && rules.Protected(file, true)
	switch {
	case isProtected && (!isAmong(r.agreed, f) || protect.InGitData(file)):
		return protected, nil
	case f.Problem != "":
		return f.Problem, nil
	case r.conflicts[f.Path] != "":
		return r.conflicts[f.Path], nil
	case !possibleName(file):
		return "no file of that name can be made here", nil
	case f.Ours.Mode == patch.Symlink:
		target, err := r.content(f.Ours)
		if r.writesThrough && strings.HasPrefix(path.Clean(target), "/usr/") {
			return "", err // as a virtual environment's link to its interpreter is
		}
		return linkObjection(string(r.state.Project), rules, file, target), err
	case r.isLFSPointer(f.Ours) && f.Base.Mode.IsFile() && !r.isLFSPointer(f.Base):
		return "a pointer of Git LFS in place of the file's content", nil
	}
	if mark := r.newMark(f); mark != "" {
		return "it has the mark " + mark + " in place of a real value", nil
	}
	return "", nil
}

// isAmong reports whether one of the changes makes just that of a file.
func isAmong(changes []Change, f File) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.last().Path == f.Path && c.last().Ours == f.Ours })
}

// protectedAmong describes the withheld changes against which nothing speaks but that their paths are protected.
func (r reviewer) protectedAmong(withheld []Withheld) (all []Change, _ error) {
	files := sync.OnceValue(r.state.byPath)
	rules := sync.OnceValue(func() protect.Rules { return protection(r.env, r.state) })
	for _, w := range withheld {
		if w.Reason != protected {
			continue
		}
		f := files()[w.Path]
		change := Change{Path: w.Path, Status: statusOf(f), files: []File{f}}
		r.agreed = []Change{change}
		reason, err := r.objection(rules(), f)
		if err == nil && reason == "" {
			err = r.describe(&change)
			all = append(all, change)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// possibleName reports whether an apply can make a file at a path on this system.
func possibleName(file string) bool {
	if os.PathSeparator == '\\' && strings.ContainsAny(file, `\:`) {
		return false
	}
	return filepath.IsLocal(file) && !slices.Contains(strings.Split(file, "/"), temporaryName)
}

func (r reviewer) isLFSPointer(v Version) bool {
	if !v.Mode.IsFile() || r.size(v) > 1<<10 {
		return false
	}
	content, _ := r.content(v) // damage is reported when it is shown or applied
	return repo.IsLFSPointer([]byte(content))
}

// unignored returns the files that were left out, although the delegate's own ignore rules would take them in.
func (r reviewer) unignored() (withheld []Withheld, err error) {
	replaced := map[string]string{}
	for _, f := range r.state.Files {
		if f.Pending() && path.Base(string(f.Path)) == ".gitignore" {
			replaced[string(f.Path)], err = r.content(f.Ours)
			if err != nil {
				return nil, err
			}
		}
	}
	if len(replaced) == 0 {
		return nil, nil
	}
	const reason = "the project's own rules still ignore it; to have it, apply the change to .gitignore and follow up"
	ignores := repo.NewIgnores(string(r.state.Project), replaced)
	for _, file := range r.state.LeftOut {
		if name, isDir := strings.CutSuffix(string(file), "/"); !ignores.Ignored(name, isDir) {
			withheld = append(withheld, Withheld{file, reason})
		}
	}
	return withheld, nil
}
