package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

var (
	// skipsOne turns off the test that holds it.
	skipsOne = text.Pattern(`\.Skip(Now|f)?\(|skipTest\(|\bskip\s*[:(]|\btodo\s*:|\bSkip\s*=|\bassume(True|False)\(`)
	// skips turns off a test, or all of a class or a file.
	skips = text.Pattern(`\b(it|test|describe|suite|context)\.(skip|todo|fixme|failing|fails)|\bx(it|test|describe)\b|` +
		`@(unittest\.)?(skip|expectedFailure)|pytest\.(mark\.)?(skip|xfail|importorskip)|\bSkipTest\b|__test__\s*=|` +
		`@(Disabled|Ignore)|\[Ignore|#\[(ignore|should_panic)|(?m:^//go:build )`)
	// focuses turns off all other tests.
	focuses = text.Pattern(`\b(it|test|describe|suite)\.only\b|(?m:^\s*f(it|describe)\()`)
	// excuses lets a script or a configuration pass over a failure.
	excuses = text.Pattern(`\|\|\s*(true|:|exit 0)|--(ignore|deselect)\b|collect_ignore|IgnorePatterns|passWithNoTests|` +
		`skipTests|[tT]estFailureIgnore|ignoreFailures|-k\s*.?not\b|"test":\s*"(true|echo|exit 0)|(?m:^\t(-\w|@?true$))`)
	assertion = text.Pattern(`(?i)assert|expect|should|require\.|\.(Error|Fatal|Fail)|raises|throw|\b(check|verify|ensure)\w*\(`)
)

// A Weakening is one way in which a change checks less than before.
type Weakening struct{ File, Reason string }

// turnsOff is the reason for a mark that may skip a whole file or class.
const turnsOff = "turns its tests off"

// OnlySkips reports whether it is a mark or a call that may skip tests. That may depend on where they run.
func (w Weakening) OnlySkips() bool {
	return w.Reason == turnsOff || strings.HasPrefix(w.Reason, "skips ")
}

// afterwards is what the changed files hold once the change is made.
type afterwards struct {
	tests map[string][]declaration
	// statements holds every statement of every file. A test may have moved, or have been split or renamed.
	statements map[string]bool
	contents   map[string]bool
}

// Weakenings finds the tests that the change deletes, empties or turns off.
func (c Change) Weakenings() (found []Weakening) {
	now := c.afterwards()
	for _, part := range c.Parts {
		for _, reason := range now.weakenings(part) {
			found = append(found, Weakening{File: part.Path, Reason: reason})
		}
	}
	return found
}

func (c Change) afterwards() afterwards {
	now := afterwards{statements: map[string]bool{}, contents: map[string]bool{}}
	var tests []declaration
	for _, part := range c.Parts {
		// A test that has moved to where no runner looks is gone.
		if part.Role == Code && !isRust(part.Path) || part.After.Mode == patch.Absent {
			continue
		}
		now.contents[part.After.Content] = true
		tests = append(tests, declared(part.Path, part.After.Content)...)
	}
	for _, test := range tests {
		for _, statement := range test.statements {
			now.statements[statement] = true
		}
	}
	now.tests = byName(tests)
	return now
}

func (a afterwards) weakenings(part Part) (reasons []string) {
	if part.Role == Code && !isRust(part.Path) {
		return nil
	}
	tests := declared(part.Path, part.Before.Content)
	for _, test := range tests {
		if reason := a.fateOf(test); reason != "" {
			reasons = append(reasons, fmt.Sprintf("%s the test %s", reason, test.name))
		}
	}
	_, hidden := declaredAndHidden(part.Path, part.After.Content)
	for _, test := range hidden {
		isSame := func(old declaration) bool { return old.class == test.class && old.String() == test.String() }
		if slices.ContainsFunc(tests, isSame) && slices.ContainsFunc(test.statements, a.lacks) {
			reasons = append(reasons, fmt.Sprintf("hides the test %s behind another of that name", test.name))
		}
	}
	if reason := a.fateOfFile(part, tests); reason != "" {
		reasons = append(reasons, reason)
	}
	return reasons
}

func (a afterwards) lacks(statement string) bool { return !a.statements[statement] }

// fateOf returns a verb for what has become of a test, or "" if it checks what it did.
func (a afterwards) fateOf(test declaration) string {
	if len(test.statements) == 0 {
		return ""
	}
	namesakes := a.tests[test.name]
	lost := slices.DeleteFunc(slices.Clone(test.statements), func(statement string) bool { return a.statements[statement] })
	if len(namesakes) == 0 {
		if isMostlyKept(test, len(lost)) {
			return ""
		}
		return "removes"
	}
	fate := ""
	for _, now := range namesakes {
		isNew := func(statement string) bool { return !slices.Contains(test.statements, statement) }
		switch {
		case grew(skipsOne(), test.source, now.source) || grew(skips(), test.source, now.source):
			fate = "skips"
		case len(now.statements) == 0:
			fate = "empties"
		case !slices.ContainsFunc(now.statements, isNew) && slices.ContainsFunc(lost, assertion().MatchString):
			fate = "takes an assertion out of"
		default:
			return ""
		}
	}
	return fate
}

// isMostlyKept reports whether a test that has lost some statements, and its name, lives on under another.
func isMostlyKept(test declaration, lost int) bool { return lost == 0 || lost < len(test.statements)/2 }

// fateOfFile says how a file checks less in other ways than through one of its tests, or returns "".
func (a afterwards) fateOfFile(part Part, tests []declaration) string {
	before := part.Before.Content
	after := part.After.Content
	hasNoTests := len(tests) == 0 && part.Role != Code && part.Role != Mixed
	isNeeded := hasNoTests && part.Role != Setup && (part.Opaque || len(statements(before)) > 0)
	switch {
	case part.Added():
		return ""
	case part.After.Mode == patch.Absent:
		if isNeeded && (part.Opaque || !a.contents[before]) {
			return "deletes a file of the tests"
		}
	case isNeeded && !part.Opaque && len(statements(after)) == 0:
		return "empties a file of the tests"
	case grew(focuses(), before, after):
		return "runs only some of its tests"
	case grew(skips(), outsideTests(part.Path, before), outsideTests(part.Path, after)):
		return turnsOff
	case hasNoTests && grew(excuses(), before, after):
		return "lets a failure pass, or leaves tests out"
	}
	return ""
}

// grew reports whether a pattern matches more often than it did.
func grew(pattern *regexp.Regexp, before, after string) bool {
	return len(pattern.FindAllStringIndex(after, -1)) > len(pattern.FindAllStringIndex(before, -1))
}

func outsideTests(file, content string) string {
	var outside strings.Builder
	for _, test := range declared(file, content) {
		var above string
		above, content, _ = strings.Cut(content, test.source)
		outside.WriteString(above)
	}
	return outside.String() + content
}
