package checks

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

var (
	// importing is a statement, without its spaces, that brings a name into a file.
	importing = text.Pattern(`^(import|from[\w.]+import|use\w+::|package\w|(const|let|var).*=require\()`)
	// importedPackage is an entry in Go's list of imports.
	importedPackage = text.Pattern(`^[\w.]*"[\w./-]*"$`)
	// reachesOut changes, when its file is loaded, what the tests of other files find.
	reachesOut = text.Pattern(`(?m)sys\.modules|^\w+(\.\w+)+\s*=[^=]|^setattr\(|\.start\(\)|^func (init|TestMain)\(|` +
		`\bglobal(This)?\.\w+\s*=[^=]|^(before|after)(Each|All)?\(|require\.cache|pytest_plugins`)
)

// A Reach says which tests a changed file bears on.
type Reach struct {
	// Everything is set if that may be any test, and WholeFile if any of its own.
	Everything, WholeFile bool
	// Otherwise it is the tests with these names, before and after the change.
	Old, New []string
}

// Reach returns that of a part which is not Code.
func (p Part) Reach() Reach {
	before := declared(p.Path, p.Before.Content)
	after := declared(p.Path, p.After.Content)
	outsideBefore := outsideTests(p.Path, testsOf(p.Path, p.Before.Content))
	outsideAfter := outsideTests(p.Path, testsOf(p.Path, p.After.Content))
	hasNoTests := len(before)+len(after) == 0 && !testFileName().MatchString(path.Base(p.Path))
	runsTests := p.Role == Setup || p.Role == Named && !p.Added()
	if runsTests || p.Opaque || hasNoTests || grew(reachesOut(), outsideBefore, outsideAfter) {
		return Reach{Everything: true}
	}
	linesBefore := statements(outsideBefore)
	linesAfter := statements(outsideAfter)
	differing := slices.Concat(without(linesBefore, linesAfter), without(linesAfter, linesBefore))
	isImport := func(line string) bool {
		return importing().MatchString(line) || path.Ext(p.Path) == ".go" && importedPackage().MatchString(line)
	}
	return Reach{
		WholeFile: len(after) == 0 || len(slices.DeleteFunc(differing, isImport)) > 0,
		Old:       namesOfDiffering(before, after),
		New:       namesOfDiffering(after, before),
	}
}

func testsOf(file, content string) string {
	if isRust(file) && strings.Contains(content, "cfg(test)") || hasVitestBlock(content) {
		_, content = SplitTests(content)
	}
	return content
}

// namesOfDiffering returns the names of the tests that others does not have just so, with the same marks above them.
func namesOfDiffering(tests, others []declaration) (names []string) {
	has := map[string]bool{}
	for _, other := range others {
		has[other.name+strings.Join(statements(other.source), "")] = true
	}
	for _, test := range tests {
		if !has[test.name+strings.Join(statements(test.source), "")] {
			names = append(names, test.name)
		}
	}
	return names
}

// An Expectation is the lines that a test, or a file of a test's data, has lost and gained.
type Expectation struct{ File, Test, Old, New string }

// Expectations returns those of the tests that have lost a line.
func (c Change) Expectations() (changed []Expectation) {
	for _, part := range c.Parts {
		if part.Role == Code || part.Role == Setup || part.Opaque || part.Added() {
			continue
		}
		before := declared(part.Path, part.Before.Content)
		after := declared(part.Path, part.After.Content)
		add := func(test, old, now string) {
			if lost := linesOnlyIn(old, now); lost != "" && part.After.Mode.IsFile() {
				changed = append(changed, Expectation{File: part.Path, Test: test, Old: lost, New: linesOnlyIn(now, old)})
			}
		}
		oldSources := sourcesByName(before)
		newSources := sourcesByName(after)
		for _, name := range slices.Compact(namesOfDiffering(before, after)) {
			if newSources[name] != "" {
				add(name, oldSources[name], newSources[name])
			}
		}
		if part.Role != Mixed {
			add("", outsideTests(part.Path, part.Before.Content), outsideTests(part.Path, part.After.Content))
		}
	}
	return changed
}

func sourcesByName(tests []declaration) map[string]string {
	sources := map[string]string{}
	for _, test := range tests {
		sources[test.name] += test.source
	}
	return sources
}

// linesOnlyIn returns the lines of one text that say something which the other does not.
func linesOnlyIn(content, other string) string {
	has := map[string]bool{}
	for line := range strings.Lines(other) {
		has[strings.Join(statements(line), "")] = true
	}
	var lines []string
	for line := range strings.Lines(content) {
		said := strings.Join(statements(line), "")
		if said != "" && !has[said] && !importing().MatchString(said) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "\n")
}
