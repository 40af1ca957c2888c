package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// statusCodes are those of `git status --porcelain`.
var statusCodes = map[Status]string{Renamed: "R ", Added: "??", Modified: " M", Deleted: " D", Conflict: "UU"}

// Code returns the change's status as `git status --porcelain` has it.
func (c Change) Code() string { return statusCodes[c.Status] }

// Name returns its path as that does, or for a rename both.
func (c Change) Name() string {
	if c.Status == Renamed {
		return patch.Quote(string(c.From)) + " -> " + patch.Quote(string(c.Path))
	}
	return patch.Quote(string(c.Path))
}

// Porcelain returns the change as a line of `git status --porcelain`.
func (c Change) Porcelain() string { return c.Code() + " " + c.Name() }

// Empty reports whether there is nothing to apply and nothing that was withheld.
func (r Review) Empty() bool { return len(r.Files)+len(r.Withheld) == 0 }

// Totals counts the changes on one line.
func (r Review) Totals() string {
	var added, removed int
	for _, change := range r.Files {
		added += change.Added
		removed += change.Removed
	}
	line := fmt.Sprintf("%s changed, +%d -%d", text.Count(len(r.Files), "file"), added, removed)
	if n := len(discarding(r.Files)); n > 0 {
		line += ", uncommitted work discarded in " + text.Count(n, "file")
	}
	if len(r.Withheld) > 0 {
		line += fmt.Sprintf(", %d withheld", len(r.Withheld))
	}
	if r.Ignored > 0 {
		line += ", " + text.Count(r.Ignored, "ignored file") + " left out"
	}
	return line
}

// Length is the number of lines in the whole List, at most.
func (r Review) Length() int {
	return len(r.Files) + len(r.Withheld) + len(r.Packages) + len(r.LeftOut)
}

// Summary is the totals and then the List.
func (r Review) Summary(limit int) string {
	return strings.Join(append([]string{r.Totals()}, r.List(limit)...), "\n")
}

// List returns up to limit lines on single files and packages, those that need attention first.
func (r Review) List(limit int) []string {
	var lines, plain []string
	for _, change := range r.Files {
		if change.Flag != "" {
			lines = append(lines, change.Porcelain()+" (check: "+change.Flag+")")
		} else {
			plain = append(plain, change.Porcelain())
		}
	}
	for _, withheld := range r.Withheld {
		lines = append(lines, "!! "+patch.Quote(string(withheld.Path))+" (withheld: "+withheld.Reason+")")
	}
	lines = append(lines, plain...)
	for _, changed := range r.Packages {
		lines = append(lines, changed.line())
	}
	for _, file := range r.LeftOut {
		if !slices.ContainsFunc(r.Withheld, func(w Withheld) bool { return w.Path == file }) {
			lines = append(lines, "!! "+patch.Quote(string(file))+" (ignored)")
		}
	}
	if len(lines) > limit {
		lines = append(lines[:limit], fmt.Sprintf("and %d more", len(lines)-limit))
	}
	for i, line := range lines {
		lines[i] = text.Clip(line, 400)
	}
	return lines
}
