package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// Porcelain returns the change as a line of `git status --porcelain`.
func (c Change) Porcelain() string {
	path := patch.Quote(string(c.Path))
	switch c.Status {
	case Renamed:
		return "R  " + patch.Quote(string(c.From)) + " -> " + path
	case Added:
		return "?? " + path
	case Modified:
		return " M " + path
	case Deleted:
		return " D " + path
	case Conflict:
		return "UU " + path
	default:
		return " " + path
	}
}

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

// Summary is the totals and up to limit lines on single files, those that need attention first.
func (r Review) Summary(limit int) string {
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
	return strings.Join(append([]string{r.Totals()}, lines...), "\n")
}
