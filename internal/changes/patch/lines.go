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
