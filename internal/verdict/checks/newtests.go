package checks

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A NewTest is one that only the change declares. With no name it is a new file of tests that declares none.
type NewTest struct {
	File, Name string
	// Empty is set if it does nothing, and MarkedSkipped if it has a mark or a call that may skip it.
	Empty, MarkedSkipped bool
	// NoMatcher is set if all its calls of expect lack one, and MustFail if it is marked as expected to fail.
	NoMatcher, MustFail bool
	// Hidden is set if a later one of the same name takes its place.
	Hidden bool
}

var (
	// testFileName is that of a file which a runner would look into, and not of a helper or of data.
	testFileName = text.Pattern(`^test_.*\.py$|_test\.(py|go)$|\.(test|spec)\.[cm]?[jt]sx?$`)
	dataDir      = text.Pattern(`(^|/)(testdata|_*fixtures_*|templates?)/`)
	// noTest has a test's name, and is none. Go runs an example only if that says what it prints.
	noTest    = text.Pattern(`(?m)^\s*@(\w+\.)*fixture\b|^func TestMain\(`)
	hasOutput = text.Pattern(`(?i)//\s*(unordered )?output:`)
	mustFail  = text.Pattern(`^\s*(it|test)\.(fails|failing)\b`)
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
		tests = append(tests, part.strays()...)
		for _, test := range addedTo(declared(part.Path, part.Written.Before.Content), all) {
			if earlier[test.String()] > 0 || isRenamed[test.name] || !part.holdsTest(test) {
				continue
			}
			tests = append(tests, NewTest{
				File:          part.Path,
				Name:          test.name,
				Empty:         len(test.statements) == 0 && hasBody().MatchString(test.source),
				MarkedSkipped: skipsOne().MatchString(test.source) || skips().MatchString(test.source),
				NoMatcher:     isJavaScript(part.Path) && lacksMatchers(test.source),
				MustFail:      mustFail().MatchString(test.source),
			})
		}
	}
	return tests
}

// likeATest is the start of a function that takes nothing but what a test gets, and has "test" in its name.
var likeATest = text.Pattern(`(?m)^(.*)\n[ \t]*(?:async )?` +
	`(?:def (\w*[tT]est\w*)\((?:self)?\)|func (\w*[tT]est\w*)\(\w+ \*testing\.T\))`)

// strays returns what the part adds that looks like a test, and that a runner would not take for one: it is misnamed,
// lies inside another, or has a name that comes again.
func (p Part) strays() (tests []NewTest) {
	before := p.Written.Before.Content
	after := p.Written.After.Content
	live, hidden := declaredAndHidden(p.Path, after)
	if len(live) == 0 || p.Role == Code {
		return nil
	}
	for _, test := range hidden {
		if !strings.Contains(before, test.source) {
			tests = append(tests, NewTest{File: p.Path, Name: test.name, Hidden: true})
		}
	}
	if isJavaScript(p.Path) {
		tests = append(tests, p.nestedIn(live)...)
	}
	named := byName(live)
	for _, found := range likeATest().FindAllStringSubmatch(after, -1) {
		name := found[2] + found[3]
		isUnused := strings.Count(after, name) == 1 && !annotation().MatchString(found[1])
		// In Go, a helper often serves the tests of another file.
		mayBeHelper := path.Ext(p.Path) == ".go" && !strings.HasSuffix(name, "Test") || hookName().MatchString(name)
		if isUnused && !mayBeHelper && len(named[name]) == 0 && !strings.Contains(before, name) {
			tests = append(tests, NewTest{File: p.Path, Name: name})
		}
	}
	return tests
}

// nestedIn returns the new tests that are declared inside the given ones.
func (p Part) nestedIn(outer []declaration) (tests []NewTest) {
	for _, test := range outer {
		_, body, _ := strings.Cut(test.source, "\n")
		for _, inner := range definitions(p.Path, body) {
			if !strings.Contains(p.Written.Before.Content, inner.name) {
				tests = append(tests, NewTest{File: p.Path, Name: inner.name})
			}
		}
	}
	return tests
}

// hookName is that of a function which a runner calls by itself.
var hookName = text.Pattern(`(?i)^(_|set_?up|tear_?down|runTest|load_tests|pytest_|get_?|make_?|create_?|new)`)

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
	isExample := path.Ext(p.Path) == ".go" && strings.HasPrefix(test.name, "Example")
	if isExample && !hasOutput().MatchString(test.source) || noTest().MatchString(test.source) {
		return false
	}
	checksSomething := strings.Contains(test.source, "assert") || strings.Contains(test.source, "*testing.T")
	return p.Role != Code || isRust(p.Path) || checksSomething
}
