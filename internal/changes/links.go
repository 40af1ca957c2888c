package changes

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/project/workdir"
)

const leavesProject = "a symlink that leaves the project"

// linkObjection judges a symlink alone, so that the verdict holds whichever other changes are applied.
func linkObjection(project string, rules protect.Rules, link, target string) string {
	dir := path.Dir(link)
	if path.IsAbs(target) {
		relative, inside := strings.CutPrefix(target+"/", workdir.Inside(project)+"/")
		if !inside {
			return leavesProject
		}
		target = relative
		dir = "."
	}
	resolved := path.Join(dir, target)
	if climbsAfterName(target) || !filepath.IsLocal(resolved) {
		return leavesProject
	}
	resolved, objection := followOwnLinks(project, resolved)
	if objection != "" {
		return objection
	}
	if resolved != "." && (rules.Protected(resolved, true) || mask.SecretName(resolved)) {
		return "a symlink to a protected or hidden path"
	}
	return ""
}

// climbsAfterName looks for a ".." after a name. That climbs from wherever the name leads, which another link can decide.
func climbsAfterName(target string) bool {
	named := false
	for name := range strings.SplitSeq(target, "/") {
		switch name {
		case "", ".":
			continue
		case "..":
			if named {
				return true
			}
		default:
			named = true
		}
	}
	return false
}

// followOwnLinks returns where a path, which need not exist, leads through the links of the user's own.
func followOwnLinks(project, file string) (resolved, objection string) {
	for existing := file; ; existing = path.Dir(existing) {
		actual, err := filepath.EvalSymlinks(filepath.Join(project, existing))
		if err != nil {
			if existing == "." || fsinfo.Exists(filepath.Join(project, existing)) {
				return "", "a symlink whose way leads through a broken one"
			}
			continue
		}
		relative, err := filepath.Rel(project, actual)
		if err != nil || !filepath.IsLocal(relative) {
			return "", leavesProject
		}
		rest := strings.TrimPrefix(path.Join("/", file), path.Join("/", existing))
		return path.Join(filepath.ToSlash(relative), rest), ""
	}
}
