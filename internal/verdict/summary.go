package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/results"
)

// maxInLine bounds each list of names in the summary.
const maxInLine = 3

// summary says on one line what the change does to the tests, and then what a reviewer should know besides.
func (q *inquiry) summary(found gaps) string {
	clauses := []string{q.byExitCode()}
	if q.after.table.Reported() || q.before.table.Reported() {
		clauses = []string{q.byTests()}
	}
	if q.after.Install.Failed {
		return "the changed packages cannot be installed, so no test was run"
	}
	if q.after.Install.Done {
		clauses[0] = "with the packages installed anew: " + clauses[0]
	}
	note := func(isTrue bool, format, names string) {
		if isTrue {
			clauses = append(clauses, fmt.Sprintf(format, names))
		}
	}
	renames := q.change.UsedRenames()
	note(len(renames) > 0, "renames %s, in the tests too", listUpTo(renames, maxInLine))
	note(len(q.flaky) > 0, "flaky: %s", shortNames(q.flaky))
	note(len(q.Known) > 0, "known to fail: %s", shortNames(q.Known))
	note(len(q.passAnyway) > 0, "new, but passing without the change too: %s", shortNames(q.passAnyway))
	verdict := q.verdict(found)
	if verdict != store.Untested {
		note(len(found.idle) > 0, "%s", found.idleTests())
		note(len(found.rewritten) > 0, "the command writes over %s", listUpTo(quotedAll(found.rewritten), maxInLine))
		note(len(found.unopened) > 0, "no test opened %s", listUpTo(quotedAll(found.unopened), maxInLine))
	}
	const generated = "checked with the delegate's copy of the ignored %s, which must be generated again after the apply"
	note(len(found.generated) > 0, generated, listUpTo(quotedAll(found.generated), maxInLine))
	note(len(q.after.Problems) > 0, "%s", listUpTo(q.after.Problems, 1))
	return strings.Join(clauses, "; ")
}

func (q *inquiry) byExitCode() string {
	what := "the command passes, as it did before"
	switch {
	case q.after.TimedOut:
		what = "the command runs out of time"
	case q.after.FoundNone:
		what = "the command finds no tests"
	case len(q.Broken) > 0:
		what = "the command fails, and passed before"
	case len(q.Failing) > 0:
		what = "the command fails, as it did before"
	case len(q.newFixed) > 0:
		what = "the command passes, and its changed tests fail without the change"
	case len(q.Fixed) > 0:
		what = "the command passes, and failed before"
	case q.before.FailedOtherwise:
		what = "the command passes"
	}
	return what + " (by its exit code, since no test runner gave a report)"
}

func (q *inquiry) byTests() string {
	var parts []string
	add := func(count int, words string) {
		if count > 0 {
			parts = append(parts, words)
		}
	}
	added := filter(q.newFixed, func(test results.Test) bool { return q.before.table.Status(test) != results.Passed })
	changed := without(q.newFixed, added)
	fixed := without(q.Fixed, q.newFixed)
	if q.after.TimedOut {
		parts = append(parts, "runs out of time")
	}
	if q.failsAnew {
		parts = append(parts, "another step of the command fails, and not as it did before")
	} else {
		add(len(q.Broken), "breaks "+shortNames(q.Broken))
	}
	add(len(fixed), "fixes "+shortNames(fixed))
	add(len(added), "adds "+text.Count(len(added), "test")+" that "+agreeing("fail", len(added))+" without it")
	add(len(changed), "changes "+text.Count(len(changed), "test")+" so that "+pronoun(len(changed))+" without it")
	add(len(q.Added), "adds "+text.Count(len(q.Added), "passing test"))
	add(len(q.Missing), "no longer runs "+shortNames(q.Missing))
	add(len(q.Failing), "leaves "+shortNames(q.Failing)+" failing as before")
	if len(parts) == 0 {
		return text.Count(q.unchangedCount(), "test") + " unchanged"
	}
	add(q.unchangedCount(), text.Count(q.unchangedCount(), "other")+" unchanged")
	return strings.Join(parts, ", ")
}

// agreeing returns the form of a verb for a subject of that many things.
func agreeing(verb string, count int) string {
	if count == 1 {
		return verb + "s"
	}
	return verb
}

func pronoun(count int) string {
	if count == 1 {
		return "it fails"
	}
	return "they fail"
}

func shortNames(tests []results.Test) string {
	var names []string
	for _, test := range tests {
		name := text.Line(test.Short(), 80)
		if test == results.Command {
			name = "another step of the command"
		}
		names = append(names, name)
	}
	return listUpTo(slices.Compact(names), maxInLine)
}
