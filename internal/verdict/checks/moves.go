package checks

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// importedModule is the place from which a line imports, in Python or JavaScript.
var importedModule = text.Pattern(`^from [\w.]+ |\b(from |require\()['"][^'"]*['"]`)

// deletedModules returns the names by which tests import the source files that a change deletes or moves away.
func deletedModules(parts []Part) (names []string) {
	for _, part := range parts {
		if part.Role == Code && text.IsSource(part.Path) && part.After.Mode == patch.Absent {
			names = append(names, strings.TrimSuffix(path.Base(part.Path), path.Ext(part.Path)))
		}
	}
	return names
}

// followMoves returns the old tests. Where they import from a deleted module, they do so from where the new tests do.
func followMoves(before, after string, deleted []string) string {
	if len(deleted) == 0 {
		return before
	}
	withoutModule := func(line string) string { return importedModule().ReplaceAllString(line, "") }
	newImports := map[string]string{}
	for line := range strings.Lines(after) {
		if importedModule().MatchString(line) && !strings.Contains(before, line) {
			newImports[withoutModule(line)] = line
		}
	}
	isDeleted := func(name string) bool { return slices.Contains(deleted, name) }
	var followed strings.Builder
	for line := range strings.Lines(before) {
		names := moduleName().FindAllString(importedModule().FindString(line), -1)
		if now, found := newImports[withoutModule(line)]; found && slices.ContainsFunc(names, isDeleted) {
			line = now
		}
		followed.WriteString(line)
	}
	return followed.String()
}

var moduleName = text.Pattern(`[\w-]+`)
