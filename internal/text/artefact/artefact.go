// Package artefact finds what a model writes into a file by mistake: a comment in place of code that it did not repeat,
// or something that came with the file's text when it was read. Each finder compares two versions of a file, so what
// was there before never counts.
package artefact

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A Finding is one such mistake.
type Finding struct {
	// What describes it, and Remedy tells the model what to do instead.
	What, Remedy string
	// Certain is false if it may be meant, so that only a reviewer can tell.
	Certain bool
}

// Find returns the first mistake in the new version of a file, or nil.
func Find(name, before, after string) *Finding {
	e := compare(name, before, after)
	for _, find := range []func(edit) *Finding{toolNote, lineNumbers, escapedBreaks, codeFence, omission} {
		if found := find(e); found != nil {
			return found
		}
	}
	return nil
}

// An edit is two versions of a file, and the lines in which they differ. Blank lines are left out.
type edit struct {
	name, before, after string
	added               []string
	// lost counts how often each line has gone, without the space around it.
	lost map[string]int
}

func compare(name, before, after string) edit {
	e := edit{name: name, before: before, after: after, lost: map[string]int{}}
	for line := range strings.Lines(before) {
		e.lost[strings.TrimSpace(line)]++
	}
	delete(e.lost, "")
	for line := range strings.Lines(after) {
		trimmed := strings.TrimSpace(line)
		if e.lost[trimmed] > 0 {
			e.lost[trimmed]--
		} else if trimmed != "" {
			e.added = append(e.added, strings.TrimRight(line, "\r\n"))
		}
	}
	return e
}

func (e edit) lostLines() (count int) {
	for _, times := range e.lost {
		count += times
	}
	return count
}

func (e edit) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(e.name)))
}

func (e edit) isProse() bool { return e.hasExtension(".md", ".mdx", ".markdown", ".rst", ".adoc") }
func (e edit) isCode() bool  { return text.IsSource(e.name) && !e.isProse() }

var notesOfTools = text.Pattern(`^\[(more follows; continue with offset=\d+|\d+ bytes (left out|dropped here;.*)|` +
	`This file is not UTF-8, .*)\]$|… \[\d+ more bytes( in this line)?\]$`)

func toolNote(e edit) *Finding {
	for _, line := range e.added {
		if !strings.HasSuffix(line, "]") {
			continue
		}
		if note := notesOfTools().FindString(text.Tail(line, 300)); note != "" {
			return &Finding{
				What:    fmt.Sprintf("%q, a tool's note that it showed only a part", note),
				Remedy:  "use edit_file on the lines that change, so that the rest is kept",
				Certain: true,
			}
		}
	}
	return nil
}

var numberedLine = text.Pattern(`^ *(\d{1,7})(?:\t|\||→|: |:$|$)`)

// WithoutNumber takes off a line the number with which a tool has shown it. Without one, that is 0.
func WithoutNumber(line string) (number int, rest string) {
	parts := numberedLine().FindStringSubmatch(text.Head(line, 20))
	if parts == nil {
		return 0, line
	}
	number, _ = strconv.Atoi(parts[1])
	return number, line[len(parts[0]):]
}

// lineNumbers passes over tables, whose rows may well be numbered.
func lineNumbers(e edit) *Finding {
	var last, inOrder, known int
	for _, line := range e.added {
		number, rest := WithoutNumber(line)
		if number > 1 && number == last+1 {
			inOrder++
		}
		if number > 0 && e.lost[strings.TrimSpace(rest)] > 0 {
			known++
		}
		last = number
	}
	isMostOfIt := inOrder > 0 && 2*(inOrder+1) > len(e.added)
	isTable := e.hasExtension(".tsv", ".tab", ".csv", ".psv", ".dat")
	numbersAllOfIt := e.isCode() && strings.HasPrefix(strings.TrimLeft(e.after, " "), "1\t")
	if !isMostOfIt || isTable || known < 2 && !numbersAllOfIt {
		return nil
	}
	return &Finding{
		What:    "line numbers, as read_file shows them",
		Remedy:  "send the text without them, or use run_bash if the lines are to be numbered",
		Certain: true,
	}
}

func escapedBreaks(e edit) *Finding {
	if len(e.added) != 1 || strings.Count(e.added[0], `\n`) < 2 {
		return nil
	}
	known := 0
	for line := range strings.SplitSeq(e.added[0], `\n`) {
		known += min(e.lost[strings.TrimSpace(line)], 1)
	}
	isAllOfIt := e.isCode() && e.after == e.added[0] && strings.HasSuffix(e.after, `\n`)
	if known < 2 && !isAllOfIt {
		return nil
	}
	return &Finding{
		What:    `the two characters \n where its lines should end`,
		Remedy:  "send real line breaks, which have a single backslash in JSON",
		Certain: true,
	}
}

func codeFence(e edit) *Finding {
	isFenced := func(content string) bool { return text.Unfenced(content) != strings.TrimSpace(content) }
	hasSyntax := e.isCode() || e.hasExtension(".json", ".toml", ".yaml", ".yml", ".xml")
	if !hasSyntax || !isFenced(e.after) || isFenced(e.before) {
		return nil
	}
	return &Finding{What: "a Markdown code fence around all of it", Remedy: "send only what is inside", Certain: true}
}
