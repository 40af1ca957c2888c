package checks

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// isProse reports whether a file is for people to read.
func isProse(file string) bool {
	name := strings.ToUpper(path.Base(file))
	isPlain := path.Ext(name) == "" || path.Ext(name) == ".TXT"
	isUsual := func(start string) bool { return isPlain && strings.HasPrefix(name, start) }
	return slices.Contains([]string{".MD", ".MDX", ".RST", ".ADOC"}, path.Ext(name)) ||
		slices.ContainsFunc([]string{"README", "CHANGE", "HISTORY", "NEWS", "AUTHORS", "LICENSE"}, isUsual)
}

// Subjects returns the changed files that the tests must open to say anything of the change:
// its source code, or if it has none its other files that are no tests, or else its tests.
func (c Change) Subjects() (files []string) {
	isCode := func(part Part) bool { return part.Role == Code || part.Role == Mixed }
	for i, isSubject := range []func(Part) bool{
		func(part Part) bool { return isCode(part) && text.IsSource(part.Path) && !isProse(part.Path) },
		func(part Part) bool { return isCode(part) && !isProse(part.Path) },
		func(Part) bool { return true },
	} {
		for _, part := range c.Parts {
			if isSubject(part) && (i == 2 || part.After.Mode != patch.Absent) {
				files = append(files, part.Path)
			}
		}
		if len(files) > 0 {
			return files
		}
	}
	return nil
}

// Deleted returns the source files that the change deletes, unless it adds one into which they may have moved.
func (c Change) Deleted() (files []string) {
	for _, part := range c.Parts {
		if part.Role != Code || !text.IsSource(part.Path) || isProse(part.Path) {
			continue
		}
		if part.Added() {
			return nil
		}
		if part.After.Mode == patch.Absent {
			files = append(files, part.Path)
		}
	}
	return files
}

// Inputs returns the changed code and data, from which other files may be generated.
func (c Change) Inputs() (files []string) {
	for _, part := range c.Parts {
		if part.Role == Code && !isProse(part.Path) && part.After.Mode != patch.Absent {
			files = append(files, part.Path)
		}
	}
	return files
}
