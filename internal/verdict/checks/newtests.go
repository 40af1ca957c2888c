package checks

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// A NewTest is one that only the change declares. With no name it is a new file of tests that declares none.
type NewTest struct {
	File, Name string
	// Empty is set if it does nothing, and MarkedSkipped if it has a mark or a call that may skip it.
	Empty, MarkedSkipped bool
}

var (
	// testFileName is that of a file which a runner would look into, and not of a helper or of data.
	testFileName = text.Pattern(`^test_.*\.py$|_test\.(py|go)$|\.(test|spec)\.[cm]?[jt]sx?$`)
	dataDir      = text.Pattern(`(^|/)(testdata|_*fixtures_*|templates?)/`)
	// noTest has a test's name, and is none. Go runs an example only if that says what it prints.
	noTest    = text.Pattern(`(?m)^\s*@(\w+\.)*fixture\b|^func TestMain\(`)
	hasOutput = text.Pattern(`(?i)//\s*(unordered )?output:`)
	// hasBody tells a test with a function of its own from one that is given another's, as in it('adds', check).
	hasBody = text.Pattern(`=>|\bfunction\b|\{|:\s|\.todo\b`)
)

// NewTests lists them. One that has only been renamed or moved is not new.
func (c Change) NewTests() (tests []NewTest) {
	isRenamed := map[string]bool{}
	for name := range maps.Values(c.Successors()) {
		isRenamed[name] = true
	}
	// A name can stand in several classes or files, so each old test accounts for one.
	earlier := map[string]int{}
	for _, part := range c.Parts {
		for _, test := range declared(part.Path, part.Written.Before.Content) {
			earlier[test.String()]++
		}
	}
	for _, part := range c.Parts {
		if dataDir().MatchString(part.Path) {
			continue
		}
		all := declared(part.Path, part.Written.After.Content)
		if len(all) == 0 && part.Added() && testFileName().MatchString(path.Base(part.Path)) {
			tests = append(tests, NewTest{File: part.Path})
		}
		for _, test := range addedTo(declared(part.Path, part.Written.Before.Content), all) {
			if earlier[test.String()] > 0 || isRenamed[test.name] || !part.holdsTest(test) {
				continue
			}
			tests = append(tests, NewTest{
				File:          part.Path,
				Name:          test.name,
				Empty:         len(test.statements) == 0 && hasBody().MatchString(test.source),
				MarkedSkipped: skipsOne().MatchString(test.source) || skips().MatchString(test.source),
			})
		}
	}
	return tests
}

// addedTo returns the tests of a file's later version that are neither an earlier one nor a new form of one.
func addedTo(before, after []declaration) (added []declaration) {
	unmatched := byName(before)
	var differing []declaration
	for _, test := range after {
		i := slices.IndexFunc(unmatched[test.name], func(old declaration) bool { return old.String() == test.String() })
		if i >= 0 {
			unmatched[test.name] = slices.Delete(unmatched[test.name], i, i+1)
		} else {
			differing = append(differing, test)
		}
	}
	for _, test := range differing {
		if len(unmatched[test.name]) > 0 {
			unmatched[test.name] = unmatched[test.name][1:]
		} else {
			added = append(added, test)
		}
	}
	return added
}

// holdsTest reports whether a declaration is meant as a test. In other code, a function may just have such a name.
func (p Part) holdsTest(test declaration) bool {
	isSilentExample := path.Ext(p.Path) == ".go" && strings.HasPrefix(test.name, "Example") && !hasOutput().MatchString(test.source)
	if isSilentExample || noTest().MatchString(test.source) {
		return false
	}
	return p.Role != Code || isRust(p.Path) || strings.Contains(test.source, "assert") || strings.Contains(test.source, "*testing.T")
}

// isProse reports whether a file is for people to read.
func isProse(file string) bool {
	name := strings.ToUpper(path.Base(file))
	isUsual := func(start string) bool { return strings.HasPrefix(name, start) && path.Ext(name) == "" }
	return slices.Contains([]string{".MD", ".MDX", ".RST", ".ADOC"}, path.Ext(name)) ||
		slices.ContainsFunc([]string{"README", "CHANGE", "HISTORY", "NEWS", "AUTHORS", "LICENSE"}, isUsual)
}

// Subjects returns the changed files that the tests must open to say anything of the change:
// its source code, or if it has none its other files that are no tests, or else its tests. Source is set in the first case.
func (c Change) Subjects() (files []string, source bool) {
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
			return files, i == 0
		}
	}
	return nil, false
}

// Inputs returns the changed files from which others may be generated.
func (c Change) Inputs() (files []string) {
	for _, part := range c.Parts {
		if part.Role == Code && !isProse(part.Path) && part.After.Mode != patch.Absent {
			files = append(files, part.Path)
		}
	}
	return files
}
