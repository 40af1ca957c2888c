package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/wire"
)

// maxWatched bounds the changed files, and again the generated ones, of which it is learned whether the run opens them.
const maxWatched = 2000

// gaps is what the run on the change has left unchecked.
type gaps struct {
	// unopened holds the changed code and data that it did not open.
	unopened []string
	// openedNone is set if it opened none of the subjects, and so saw nothing of the change.
	subjects   []string
	openedNone bool
	// rewritten holds the subjects that the command has written anew, so that the tests did not get the delegate's.
	rewritten []string
	// generatesFromChange is set if it may have made those from a changed file of another kind, such as a schema.
	generatesFromChange bool
	idle                []idleTest
	// generated holds the delegate's ignored files that it has read, and outdated the changes that came after those were made.
	generated, outdated []string
	// edited holds the ignored files that it has read from the user's copy, since the delegate has written them by hand.
	edited []string
}

// An idleTest is a new test that checks nothing.
type idleTest struct {
	checks.NewTest
	why string
}

func (t idleTest) String() string {
	if t.Name == "" {
		return "no test is collected from " + quoted(t.File)
	}
	return fmt.Sprintf("the new test %s (%s) is %s", text.Line(t.Name, maxName), quoted(t.File), t.why)
}

// watchedIn returns the files to watch in a run of the whole suite.
func (q *inquiry) watchedIn(on *version) (files []wire.Path) {
	if on != q.changed {
		return nil
	}
	for _, file := range first(q.generated.Files, maxWatched) {
		files = append(files, wire.Path(file.Path))
	}
	changed := q.change.Subjects()
	for _, test := range q.newTests {
		changed = append(changed, test.File)
	}
	isWatched := map[string]bool{}
	for _, file := range slices.Concat(q.generated.edited, changed, q.inputs) {
		if !isWatched[file] && len(isWatched) < maxWatched {
			isWatched[file] = true
			files = append(files, wire.Path(file))
		}
	}
	return files
}

func (q *inquiry) findGaps() (g gaps) {
	opened := map[string]bool{}
	for _, file := range q.after.Opened {
		opened[string(file)] = true
	}
	// Where there are no tests, a linter is the check.
	if !q.after.table.Reported() {
		for _, file := range q.after.Inspected {
			opened[string(file)] = true
		}
	}
	// The tests have run on what the install made of these.
	for _, part := range q.change.Parts {
		opened[part.Path] = opened[part.Path] || q.after.Install.Done && packages.IsForInstall(part.Path)
	}
	written := map[string]bool{}
	for _, file := range q.after.Written {
		written[string(file)] = true
	}
	isReadAsGiven := func(file string) bool { return opened[file] && !written[file] }
	for _, file := range q.generated.Files {
		if isReadAsGiven(file.Path) {
			g.generated = append(g.generated, file.Path)
		}
	}
	for _, file := range q.generated.edited {
		if isReadAsGiven(file) {
			g.edited = append(g.edited, file)
		}
	}
	isOpened := func(file string) bool { return opened[file] }
	g.subjects = q.change.Subjects()
	// The source of generated files need not be opened.
	if len(g.generated) == 0 {
		g.unopened = slices.DeleteFunc(slices.Concat(first(q.inputs, maxWatched), q.change.Deleted()), isOpened)
		g.rewritten = slices.DeleteFunc(slices.Clone(g.subjects), func(file string) bool { return !written[file] })
		g.generatesFromChange = slices.ContainsFunc(q.inputs, func(file string) bool {
			return opened[file] && !written[file] && !slices.ContainsFunc(g.rewritten, hasExtensionOf(file))
		})
		g.openedNone = !slices.ContainsFunc(g.subjects, isReadAsGiven)
	}
	// It may have read those that were not watched.
	for _, file := range q.generated.Files[min(len(q.generated.Files), maxWatched):] {
		g.generated = append(g.generated, file.Path)
	}
	g.outdated = q.changedAfter(g.generated, opened)
	for _, test := range q.newTests {
		if why := q.whyIdle(test, opened); why != "" {
			test.Name = q.mask(test.Name)
			g.idle = append(g.idle, idleTest{NewTest: test, why: why})
		}
	}
	return g
}

func hasExtensionOf(file string) func(other string) bool {
	return func(other string) bool { return path.Ext(other) == path.Ext(file) }
}

// changedAfter returns the likely inputs of some generated files that the delegate has changed since it last made those.
// An input is a file that the tests do not open. If some came earlier, it has the extension of one of them.
func (q *inquiry) changedAfter(generated []string, opened map[string]bool) (later []string) {
	if len(generated) == 0 {
		return nil
	}
	var made int64
	for _, file := range generated {
		made = max(made, q.generated.Order[file])
	}
	isInputKind := map[string]bool{}
	inputs := slices.DeleteFunc(slices.Clone(q.inputs), func(file string) bool { return opened[file] })
	for _, file := range inputs {
		if q.generated.Order[file] <= made {
			isInputKind[path.Ext(file)] = true
		}
	}
	for _, file := range inputs {
		if q.generated.Order[file] > made && (len(isInputKind) == 0 || isInputKind[path.Ext(file)]) {
			later = append(later, file)
		}
	}
	return later
}

const (
	neverCollected = "never collected"
	skipped        = "skipped"
)

// whyIdle says why a new test checks nothing, or returns "".
func (q *inquiry) whyIdle(test checks.NewTest, opened map[string]bool) string {
	runner := results.RunnerOf(test.File)
	switch {
	case test.Hidden:
		return "hidden by a later one of that name"
	case test.Empty:
		return "empty"
	case test.NoMatcher:
		return "without a matcher after expect"
	case test.MustFail:
		return "expected to fail"
	case q.after.table.Reports(runner) && test.Name == "":
		// It may be a helper of other new tests.
		if len(q.after.table.KeysIn(test.File)) == 0 && len(q.newTests) == 1 && len(q.Added)+len(q.Fixed) == 0 {
			return neverCollected
		}
	case q.after.table.Reports(runner):
		return q.whyNotInReport(test, runner)
	case test.MarkedSkipped:
		return skipped
	case !opened[test.File]:
		return neverCollected
	}
	return ""
}

func (q *inquiry) whyNotInReport(declared checks.NewTest, runner string) string {
	table := q.after.table
	isNew := func(test results.Test) bool {
		was := q.before.table.Status(test)
		return test.Runner == runner && test.Name != "" && (was == results.Absent || was == results.Blocked)
	}
	hasName := func(test results.Test) bool {
		return table.Key(test) == declared.Name || slices.Contains(strings.Split(test.Name, "/"), declared.Name) ||
			strings.HasSuffix(test.Name, " > "+declared.Name)
	}
	// Another file may inherit the test, and an old test in its own file may have the same name.
	matches := filter(table.Tests, func(test results.Test) bool { return hasName(test) && isNew(test) })
	if len(matches) == 0 {
		matches = filter(table.Tests, func(test results.Test) bool { return hasName(test) && table.IsIn(test, declared.File) })
	}
	// These runners also know a test by a title that is put together as it runs.
	if len(matches) == 0 && (runner == wire.NodeRunner || runner == wire.JVMRunner) {
		matches = filter(table.Tests, func(test results.Test) bool {
			declaresIt := func(other checks.NewTest) bool { return other.Name == table.Key(test) }
			return isNew(test) && table.IsIn(test, declared.File) && !slices.ContainsFunc(q.newTests, declaresIt)
		})
	}
	switch {
	case len(matches) == 0:
		return neverCollected
	case !slices.ContainsFunc(matches, func(test results.Test) bool { return table.Status(test).Ran() }):
		return skipped
	}
	return ""
}
