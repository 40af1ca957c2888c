// Package pattern matches a policy's patterns, which start at different directories, against the paths of one tree.
package pattern

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/policy"
)

// List matches in any letter case and however accents are stored, since on some file systems every spelling opens the file.
type List struct {
	rules ignore.Rules
	root  string // empty if there are no rules
}

// Fold maps all the spellings of a name to one.
func Fold(name string) string { return norm.NFC.String(ignore.Fold(name)) }

func key(dir string) string { return Fold(strings.Trim(filepath.ToSlash(dir), "/")) }

// For returns the list for the tree at root, where patterns with no directory start too.
func For(root string, patterns []policy.Pattern) List {
	l := List{}
	for _, p := range patterns {
		dir := cmp.Or(p.Dir, root)
		l.root = key(root)
		l.rules = l.rules.With(key(dir), Fold(p.Glob))
		if glob, found := absolute(dir, p.Glob); found {
			l.rules = l.rules.With("", Fold(glob))
		}
	}
	return l
}

var globMarks = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`)

// absolute reads a glob as a path of this machine, with its symlinks resolved. In gitignore syntax a first slash
// means the file's own directory, so a glob that could be meant that way is left alone.
func absolute(dir, glob string) (string, bool) {
	glob, negated := strings.CutPrefix(glob, "!")
	first, rest, _ := strings.Cut(strings.TrimPrefix(glob, "/"), "/")
	if !filepath.IsAbs(glob) || rest == "" {
		return "", false
	}
	for above := path.Dir(strings.TrimSuffix(glob, "/")); above != path.Dir(above); above = path.Dir(above) {
		actual, err := filepath.EvalSymlinks(above)
		if err != nil {
			continue
		}
		// A project at /app with a directory app in it: only a longer path is surely not the project's own.
		if fsinfo.Exists(filepath.Join(dir, first)) && (above == "/"+first || fsinfo.Exists(filepath.Join(dir, above))) {
			return "", false
		}
		glob = globMarks.Replace(filepath.ToSlash(actual)) + strings.TrimPrefix(glob, above)
		if negated {
			glob = "!" + glob
		}
		return glob, true
	}
	return "", false
}

// Empty reports whether the list has no patterns.
func (l List) Empty() bool { return l.root == "" }

// FromRoot describes the list without the place of its tree.
func (l List) FromRoot() string {
	if l.Empty() {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprintf("%+v", l.rules), l.root+"/", "ROOT/")
}

// Covers reports whether the list has a slash-separated path of the tree, or a directory above it.
func (l List) Covers(file string, isDir bool) bool {
	return !l.Empty() && l.rules.Covers(path.Join(l.root, Fold(file)), isDir)
}

// Match is Covers for a walk, which has already passed the directories above.
func (l List) Match(dir, name string, isDir bool) bool {
	return !l.Empty() && l.rules.Match(path.Join(l.root, Fold(dir), Fold(name)), isDir)
}
