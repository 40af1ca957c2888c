// Package pattern matches a policy's patterns, which start at different directories, against the paths of one tree.
package pattern

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/ignore"
	"github.com/paddock/paddock/policy"
)

// List matches in any letter case, since on some file systems every spelling opens the file.
type List struct {
	rules ignore.Rules
	root  string // empty if there are no rules
}

func key(dir string) string { return ignore.Fold(strings.Trim(filepath.ToSlash(dir), "/")) }

// For returns the list for the tree at root, where patterns with no directory start too.
func For(root string, patterns []policy.Pattern) List {
	l := List{}
	for _, p := range patterns {
		l.root, l.rules = key(root), l.rules.With(key(cmp.Or(p.Dir, root)), ignore.Fold(p.Glob))
	}
	return l
}

// Covers reports whether the list has a slash-separated path of the tree, or a directory above it.
func (l List) Covers(file string, isDir bool) bool {
	return l.root != "" && l.rules.Covers(path.Join(l.root, ignore.Fold(file)), isDir)
}

// Match is Covers for a walk, which has already passed the directories above.
func (l List) Match(dir, name string, isDir bool) bool {
	return l.root != "" && l.rules.Match(path.Join(l.root, ignore.Fold(dir), ignore.Fold(name)), isDir)
}
