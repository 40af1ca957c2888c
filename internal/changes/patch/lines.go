// Package patch compares and merges file contents, and writes git's patch format. It touches no file.
package patch

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// searchTime bounds the search for the smallest diff. Past it the diff is still right, only longer.
const searchTime = 10 * time.Second

// An edit replaces the lines from start up to end.
type edit struct {
	start, end int
	lines      []string
}

func (e edit) equal(other edit) bool {
	return e.start == other.start && e.end == other.end && slices.Equal(e.lines, other.lines)
}

func split(content string) []string { return slices.Collect(strings.Lines(content)) }

// edits returns, in order, the edits that turn one text into another. No two of them touch.
func edits(before, after string) (all []edit) {
	at := 0       // the next line of before
	open := false // whether the last edit takes the next change too
	for _, part := range diff.DoWithTimeout(before, after, searchTime) {
		lines := split(part.Text)
		if len(lines) == 0 {
			continue
		}
		if part.Type == diffmatchpatch.DiffEqual {
			at += len(lines)
			open = false
			continue
		}
		if !open {
			all = append(all, edit{start: at, end: at})
			open = true
		}
		last := &all[len(all)-1]
		if part.Type == diffmatchpatch.DiffInsert {
			last.lines = append(last.lines, lines...)
		} else {
			at += len(lines)
			last.end = at
		}
	}
	return all
}

// Binary reports whether content is not text, by git's rule.
func Binary(content string) bool { return strings.Contains(content[:min(len(content), 8000)], "\x00") }

// Merge returns base with the edits of both sides, unless they overlap.
func Merge(base, ours, theirs string) (merged string, ok bool) {
	if Binary(base) || Binary(ours) || Binary(theirs) {
		return "", false
	}
	all := slices.Concat(edits(base, ours), edits(base, theirs))
	slices.SortStableFunc(all, func(a, b edit) int { return a.start - b.start })
	all = slices.CompactFunc(all, edit.equal)
	var out []string
	lines := split(base)
	at := 0
	for i, e := range all {
		overlaps := e.start < at
		// Lines that are inserted where the other side's edit begins or ends have no certain place.
		uncertain := i > 0 && e.start == at && (e.start == e.end || all[i-1].start == at)
		if overlaps || uncertain {
			return "", false
		}
		out = append(out, lines[at:e.start]...)
		out = append(out, e.lines...)
		at = e.end
	}
	return strings.Join(append(out, lines[at:]...), ""), true
}

// Similarity returns the percentage of the longer text that lies in lines which both have.
func Similarity(a, b string) int {
	unmatched := map[string]int{}
	for line := range strings.Lines(a) {
		unmatched[line]++
	}
	shared := 0
	for line := range strings.Lines(b) {
		if unmatched[line] > 0 {
			unmatched[line]--
			shared += len(line)
		}
	}
	return 100 * shared / max(len(a), len(b), 1)
}
