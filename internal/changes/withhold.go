package changes

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/protect"
	"github.com/paddock/paddock/internal/workdir"
)

// objection says why a change must be withheld, or returns "".
func (l Layer) objection(state *State, rules protect.Rules, f File) (string, error) {
	switch file := string(f.Path); {
	case rules.Protected(file, false), f.Ours.Mode == patch.Symlink && rules.Protected(file, true):
		return "protected: something outside the sandbox runs or obeys it", nil
	case f.Problem != "":
		return f.Problem, nil
	case !filepath.IsLocal(file) || slices.Contains(strings.Split(file, "/"), temporaryName) || os.PathSeparator == '\\' && strings.ContainsAny(file, `\:`):
		return "no file of that name can be made here", nil
	case f.Ours.Mode == patch.Symlink:
		target, err := l.content(f.Ours)
		return linkObjection(string(state.Project), rules, file, target), err
	}
	return "", nil
}

// linkObjection judges a symlink alone, so that the verdict holds whichever other changes are applied.
func linkObjection(project string, rules protect.Rules, link, target string) string {
	const leaves = "a symlink that leaves the project"
	dir := path.Dir(link)
	if path.IsAbs(target) {
		var inside bool
		if target, inside = strings.CutPrefix(target+"/", workdir.Inside(project)+"/"); !inside {
			return leaves
		}
		dir = "."
	}
	// A ".." after a name climbs from wherever that name leads, which another link can decide.
	names := slices.DeleteFunc(strings.Split(target, "/"), func(name string) bool { return name == "" || name == "." })
	first := slices.IndexFunc(names, func(name string) bool { return name != ".." })
	resolved := path.Join(dir, target)
	if first >= 0 && slices.Contains(names[first:], "..") || !filepath.IsLocal(resolved) {
		return leaves
	}
	// The way may lead through a link of the user's own.
	for existing := resolved; ; existing = path.Dir(existing) {
		if actual, err := filepath.EvalSymlinks(filepath.Join(project, existing)); err == nil {
			relative, err := filepath.Rel(project, actual)
			if err != nil || !filepath.IsLocal(relative) {
				return leaves
			}
			resolved = path.Join(filepath.ToSlash(relative), strings.TrimPrefix(path.Join("/", resolved), path.Join("/", existing)))
			break
		} else if _, err := os.Lstat(filepath.Join(project, existing)); err == nil || existing == "." {
			return "a symlink whose way leads through a broken one"
		}
	}
	if resolved != "." && (rules.Protected(resolved, true) || mask.SecretName(resolved)) {
		return "a symlink to a protected or hidden path"
	}
	return ""
}
