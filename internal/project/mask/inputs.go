package mask

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/pattern"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// RulesFor returns the rules of a policy for the tree at root.
func RulesFor(e env.Env, root string, p policy.Policy) (Rules, error) {
	private, err := workdir.Private(e)
	rules := Rules{Private: private, Hide: pattern.For(root, p.Hide), Unhide: pattern.For(root, p.Unhide)}
	if rules.Hide.Covers(".", true) {
		return rules, fmt.Errorf("the policy hides all of %s; name another directory, or change its hide", root)
	}
	return rules, err
}

// List scans a tree once, and returns its names and its masks.
func List(e env.Env, root string, p policy.Policy) (*Listing, []Mask, error) {
	scanner, err := scannerForOnce(e, root, p)
	if err != nil {
		return nil, nil, err
	}
	masks, err := scanner.Masks()
	return scanner.Listing(), masks, err
}

// Hider scans a tree once, and returns a test of whether a path is hidden: as it is now, or by its name if it is not there.
func Hider(e env.Env, root string, p policy.Policy) (func(file string) bool, error) {
	scanner, err := scannerForOnce(e, root, p)
	if err != nil {
		return nil, err
	}
	masks, err := scanner.Masks()
	hides := func(file string) bool {
		return Covers(masks, file) || !scanner.Listing().HasFile(file) && scanner.HidesName(file)
	}
	return hides, err
}

// FindSensitive scans a tree once, and returns the files that may hold secret values.
func FindSensitive(e env.Env, root string, p policy.Policy) (Sensitive, error) {
	scanner, err := scannerForOnce(e, root, p)
	if err != nil {
		return Sensitive{}, err
	}
	_, err = scanner.All()
	return scanner.Sensitive(), err
}

func scannerForOnce(e env.Env, root string, p policy.Policy) (*Scanner, error) {
	rules, err := RulesFor(e, root, p)
	if err != nil {
		return nil, err
	}
	rules.KeepNames = true
	rules.Once = true
	return NewScanner(root, rules, nil)
}

// Unmatched returns the entries of the policy's hide that match nothing in the tree at root now.
// It judges only those that start in that tree.
func Unmatched(e env.Env, root string, p policy.Policy) (globs []string, err error) {
	if len(p.Hide) == 0 {
		return nil, nil
	}
	_, masks, err := List(e, root, p)
	if err != nil {
		return nil, err
	}
	for _, entry := range p.Hide {
		// The user's own list is for all projects, and most of it is expected to match nothing here.
		if entry.Dir == "" || !fsinfo.Contains(root, entry.Dir) || strings.HasPrefix(entry.Glob, "!") {
			continue
		}
		alone := pattern.For(root, []policy.Pattern{entry})
		if !slices.ContainsFunc(masks, func(m Mask) bool { return alone.Covers(m.Path, true) }) {
			globs = append(globs, entry.Glob)
		}
	}
	return globs, nil
}

// Inputs returns the paths, sorted, of the files that an image's build may have: those that image.inputs
// names, or that lie in a directory that it names. Hidden files and git's data are never among them.
// A file that a delegate has removed is, until the user agrees to that.
func Inputs(e env.Env, p policy.Policy) ([]string, error) {
	if len(p.Image.Inputs) == 0 {
		return nil, nil
	}
	root, err := workdir.Resolve(e, p.Image.Dir)
	if err != nil {
		return nil, fmt.Errorf("image.inputs: %w", err)
	}
	listing, masks, err := List(e, root, p)
	if err != nil {
		return nil, err
	}
	var inputs []string
	for file := range listing.Files {
		if NamedBy(p.Image.Inputs, file) && !Covers(masks, file) && !isGitData(file) {
			inputs = append(inputs, filepath.Join(root, file))
		}
	}
	for _, glob := range p.Image.Inputs {
		file := filepath.Join(root, glob)
		if strings.ContainsAny(glob, `*?[{\`) || fsinfo.Exists(file) {
			continue
		}
		if removed, _ := trust.Changed(e, []string{file}); len(removed) == 0 { // without the marks, it is simply missing
			return nil, fmt.Errorf("image.inputs names %s, which is not in %s; correct or remove it", glob, root)
		}
		inputs = append(inputs, file)
	}
	slices.Sort(inputs)
	return inputs, nil
}

// Sources returns the paths, sorted, of the files that image.sources gives to setup: all that a delegate could read,
// except for git's data and what git ignores.
func Sources(e env.Env, p policy.Policy) ([]string, error) {
	if !p.Image.Sources {
		return nil, nil
	}
	root, err := workdir.Resolve(e, p.Image.Dir)
	if err != nil {
		return nil, fmt.Errorf("image.sources: %w", err)
	}
	files, err := Visible(e, root, p)
	for i, file := range files {
		files[i] = filepath.Join(root, file)
	}
	return files, err
}

// Visible returns the files of a tree, sorted and by their paths from root, that are neither hidden, ignored nor git's.
func Visible(e env.Env, root string, p policy.Policy) ([]string, error) {
	return VisibleAnd(e, root, p, func(string) bool { return false })
}

// VisibleAnd is Visible, with any further files that are wanted.
func VisibleAnd(e env.Env, root string, p policy.Policy, wanted func(file string) bool) ([]string, error) {
	listing, masks, err := List(e, root, p)
	if err != nil {
		return nil, err
	}
	ignores := repo.NewIgnores(root, nil)
	var files []string
	for file := range listing.Files {
		isVisible := !isGitData(file) && !Covers(masks, file) && !ignores.Ignored(file, false) && !isInstalled(listing, file)
		if isVisible || wanted(file) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return files, nil
}

func isGitData(file string) bool { return strings.Contains("/"+file+"/", "/.git/") }

// isInstalled reports whether a file lies in node_modules or in a virtual environment, which git need not be told to ignore.
func isInstalled(listing *Listing, file string) bool {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if path.Base(dir) == "node_modules" || listing.HasFile(dir+"/pyvenv.cfg") {
			return true
		}
	}
	return false
}

// NamedBy reports whether any of the globs matches a file, or a directory above it.
func NamedBy(globs []string, file string) bool {
	for _, glob := range globs {
		glob = path.Clean(glob)
		if glob == "." || doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**/*", file) {
			return true
		}
	}
	return false
}
