package changes

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
)

// Diff returns the changes as a patch for `git apply`, with binary files last.
func (r Review) Diff() string { return diffOf(r.Files, Change.Diff) }

// ShortDiff is Diff for a reader. It sums up each lock file, unless the review was asked for that very path.
func (r Review) ShortDiff() string { return diffOf(r.Files, Change.shortDiff) }

// ProtectedDiff returns the edits to protected files, which an apply withholds.
func (r Review) ProtectedDiff() string { return diffOf(r.Protected, Change.Diff) }

// DiffWithoutRepeats is ShortDiff with each edit that is made many times shown only once. Its first lines say where else.
func (r Review) DiffWithoutRepeats() string {
	var repeats patch.Repeats
	for _, change := range r.Files {
		if !change.isSummedUp {
			repeats.Count(change.hunks)
		}
	}
	diff := diffOf(r.Files, func(change Change) string {
		if change.isSummedUp || len(change.hunks) == 0 {
			return change.shortDiff()
		}
		kept := repeats.Shorten(string(change.Path), change.hunks)
		// The list of files says all that the header would.
		if len(kept) == 0 && change.first().Base.Mode == change.last().Ours.Mode {
			return ""
		}
		shown := change.Header()
		for _, hunk := range kept {
			shown += hunk.String()
		}
		return shown
	})
	if repeats.String() == "" {
		return diff
	}
	return repeats.String() + "The diff leaves those out. Name a file among the paths to see all of its edits.\n" + diff
}

func diffOf(changes []Change, show func(Change) string) string {
	var text, binary strings.Builder
	for _, change := range changes {
		if change.Binary {
			binary.WriteString(show(change))
		} else {
			text.WriteString(show(change))
		}
	}
	return text.String() + binary.String()
}

// Diff returns the change's part of a patch.
func (c Change) Diff() string { return c.diff }

func (c Change) shortDiff() string {
	if c.isSummedUp {
		return c.lockSummary()
	}
	return c.diff
}

// Header returns the lines of its diff that come before the first hunk.
func (c Change) Header() string {
	header, _, _ := strings.Cut(c.diff, "\n@@ ")
	return strings.TrimSuffix(header, "\n") + "\n"
}

// Hunks returns the parts that can be applied on their own. A file that is new, gone or not text has none.
func (c Change) Hunks() []patch.Hunk {
	if c.Status != Modified && c.Status != Renamed {
		return nil
	}
	return c.hunks
}

// Pick returns the change with some of its hunks, or of the parts that those split into. They must be in order.
func (c Change) Pick(hunks []patch.Hunk) Pick {
	return Pick{Path: c.Path, Part: new(patch.WithHunks(c.before, hunks))}
}

// Stat returns a line for each file with the number of its changed lines, as `git diff --stat` does, for a width.
func (r Review) Stat(width int) string {
	var longest, most int
	for _, change := range r.Files {
		longest = max(longest, len(change.Name()))
		most = max(most, change.Added+change.Removed)
	}
	longest = min(longest, width*2/3)
	digits := len(strconv.Itoa(most))
	room := max(width-longest-digits-len("  |  "), 6)
	bar := func(mark string, lines int) string {
		if most > room {
			lines = (lines*room + most - 1) / most
		}
		return strings.Repeat(mark, lines)
	}
	var out strings.Builder
	for _, change := range r.Files {
		size := fmt.Sprintf("%*d %s%s", digits, change.Added+change.Removed, bar("+", change.Added), bar("-", change.Removed))
		if change.Binary {
			size = "Bin"
		} else if change.Status == Conflict {
			size = "conflict"
		}
		fmt.Fprintf(&out, " %-*s | %s\n", longest, change.Name(), strings.TrimRight(size, " "))
	}
	return out.String() + " " + r.Totals() + "\n"
}
