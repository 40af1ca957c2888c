// Package checks tells the parts of a change that check the code from the code itself, and finds where those got weaker.
// It only reads. Package verdict runs the tests with and without them.
package checks

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A Role is what a file is to a verify command.
type Role int

// The roles.
const (
	// Code is what is checked.
	Code Role = iota
	// Test is a test, or a test's data.
	Test
	// Setup decides which tests run, and how.
	Setup
	// Named is any other file that the command runs, or takes its expectations from.
	Named
	// Mixed is code with its tests in the same file, which can be taken apart.
	Mixed
)

// A Part is one changed file, and its role.
type Part struct {
	// Edit is for comparing. In a file of tests, both versions have the new name of all that the code has renamed or moved.
	changes.Edit
	Role Role
	// Written is the edit as it was made.
	Written changes.Edit
}

// Added reports whether the file is new.
func (p Part) Added() bool { return p.Before.Mode == patch.Absent }

// A Change is all of a delegate's edits, as a verify command sees them.
type Change struct {
	Parts []Part
	// Renames maps what the code has renamed to its new name.
	Renames map[string]string
	command Command
}

// Sort gives each edit its role.
func Sort(edits []changes.Edit, command Command) Change {
	c := Change{command: command}
	for _, edit := range edits {
		c.Parts = append(c.Parts, Part{Edit: edit, Role: roleOf(edit, command), Written: edit})
	}
	c.Renames = findRenames(c.Parts)
	moved := deletedModules(c.Parts)
	for i, part := range c.Parts {
		if part.Role == Test || part.Role == Mixed || isRust(part.Path) {
			after := renamed(part.After.Content, c.Renames)
			c.Parts[i].Before.Content = followMoves(renamed(part.Before.Content, c.Renames), after, moved)
			c.Parts[i].After.Content = after
		}
	}
	return c
}

func roleOf(edit changes.Edit, command Command) Role {
	switch {
	case protect.IsTestSetup(edit.Path) && concernsTests(edit):
		return Setup
	case protect.IsTest(edit.Path):
		return Test
	case isRust(edit.Path):
		return roleByInlineTests(edit)
	case hasVitestBlock(edit.Before.Content+edit.After.Content) && roleByInlineTests(edit) == Mixed:
		return Mixed
	case packages.IsLock(edit.Path), packages.OnlyNeedsDiffer(edit.Path, edit.Before.Content, edit.After.Content):
		return Code
	case command.Names(edit.Path):
		return Named
	case text.IsSource(edit.Path) && altersTests(edit):
		return Test
	}
	return Code
}

func roleByInlineTests(edit changes.Edit) Role {
	_, before := SplitTests(edit.Before.Content)
	_, after := SplitTests(edit.After.Content)
	if before == after || !edit.Before.Mode.IsFile() || !edit.After.Mode.IsFile() {
		return Code
	}
	return Mixed
}

// A manifest mostly describes the code. Only these lines of it concern the tests.
var (
	goModLine = text.Pattern(`^\s*(module|replace|ignore)\b|=>`)
	cargoLine = text.Pattern(`test|harness|member|exclude|patch|\bpath\b|\[\[?(lib|bin)\b`)
	// packageKeys are those of package.json.
	packageKeys = []string{"scripts", "workspaces", "jest", "mocha", "ava", "vitest", "tap", "nyc", "c8", "babel"}
)

func concernsTests(edit changes.Edit) bool {
	if edit.Opaque || edit.Before.Mode != edit.After.Mode {
		return true
	}
	// The check installs a changed dependency, and then counts it as code.
	if packages.OnlyNeedsDiffer(edit.Path, edit.Before.Content, edit.After.Content) {
		return false
	}
	switch path.Base(edit.Path) {
	case "go.mod":
		return slices.ContainsFunc(changedLines(edit), goModLine().MatchString)
	case "Cargo.toml":
		return slices.ContainsFunc(changedLines(edit), cargoLine().MatchString)
	case "package.json":
		before, _ := jsonx.Lenient[map[string]json.RawMessage]([]byte(edit.Before.Content))
		after, err := jsonx.Lenient[map[string]json.RawMessage]([]byte(edit.After.Content))
		differs := func(key string) bool { return string(jsonx.Raw(before[key])) != string(jsonx.Raw(after[key])) }
		return err != nil || slices.ContainsFunc(packageKeys, differs)
	}
	return true
}

// changedLines returns the lines that one version has more often than the other.
func changedLines(edit changes.Edit) (lines []string) {
	balance := map[string]int{}
	for line := range strings.Lines(edit.Before.Content) {
		balance[strings.TrimSpace(line)]++
	}
	for line := range strings.Lines(edit.After.Content) {
		balance[strings.TrimSpace(line)]--
	}
	for line, n := range balance {
		if n != 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// altersTests reports whether a test that the file had is gone from it, or has other statements.
func altersTests(edit changes.Edit) bool {
	after := map[string]bool{}
	for _, test := range declared(edit.Path, edit.After.Content) {
		after[test.String()] = true
	}
	isAltered := func(test declaration) bool { return !after[test.String()] }
	return slices.ContainsFunc(declared(edit.Path, edit.Before.Content), isAltered)
}

// NamesNewTest reports whether the command names a test that only the change has. It cannot pass without that.
func (c Change) NamesNewTest() bool {
	for _, part := range c.Parts {
		isNewTest := part.Role == Test && part.Added()
		if isNewTest && (c.command.mentions(path.Base(part.Path)) || c.command.Names(part.Path)) {
			return true
		}
		before := byName(declared(part.Path, part.Before.Content))
		for _, test := range declared(part.Path, part.After.Content) {
			if len(before[test.name]) == 0 && c.command.mentions(test.name) {
				return true
			}
		}
	}
	return false
}

// OnlyAdds reports whether the part is a new file, or one that has gained lines and kept all its tests as they were.
func (p Part) OnlyAdds() bool {
	hasTests := len(declared(p.Path, p.Before.Content)) > 0
	return p.Added() || hasTests && !altersTests(p.Edit)
}
