//go:build linux

package filetools

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/artefact"
)

// nameDifference says how old_text first differs from the nearest lines of the file, if that is hard to see.
// Otherwise it returns "". First is the number of the first of those lines.
func nameDifference(nearest, old string, first int) string {
	old = strings.TrimLeft(old, "\n")
	number, rest := artefact.WithoutNumber(old)
	if number > 0 && rest != "" && !strings.HasPrefix(nearest, old[:len(old)-len(rest)]) {
		return "old_text starts with a line number, which is no part of the file"
	}
	start := alignment(nearest, old)
	same, _ := commonEnds(nearest[start:], old)
	if same == len(old) {
		return ""
	}
	// A run of spaces is named whole.
	same = len(strings.TrimRight(old[:same], " \t"))
	inFile, oddInFile := nameStart(nearest[start+same:])
	inOld, oddInOld := nameStart(old[same:])
	if inFile == inOld {
		same += len(old[same:]) - len(strings.TrimLeft(old[same:], " \t"))
		inFile, oddInFile = nameStart(nearest[start+same:])
		inOld, oddInOld = nameStart(old[same:])
	}
	if !oddInFile && !oddInOld {
		return ""
	}
	line := first + strings.Count(nearest[:start+same], "\n")
	return fmt.Sprintf("in line %d the file has %s where old_text has %s", line, inFile, inOld)
}

// alignment returns where in the first line old_text fits best. One that is indented starts with the line.
func alignment(nearest, old string) (start int) {
	if strings.HasPrefix(old, " ") || strings.HasPrefix(old, "\t") {
		return 0
	}
	line, _, _ := strings.Cut(text.Head(nearest, maxLineBytes), "\n")
	longest := 0
	for at := range line {
		if prefix, _ := commonEnds(line[at:], text.Head(old, maxLineBytes)); prefix > longest {
			start = at
			longest = prefix
		}
	}
	return start
}

var characterNames = map[rune]string{
	'‘': "a curly quote", '’': "a curly quote", '“': "a curly quote", '”': "a curly quote",
	'–': "an en dash", '—': "an em dash", '\u00a0': "a no-break space", '\u202f': "a no-break space",
	'\u200b': "a zero-width space", '\u00ad': "a soft hyphen",
}

// nameStart describes the start of a text, and reports whether that is easily mistaken.
func nameStart(s string) (name string, isOdd bool) {
	rest := strings.TrimLeft(s, " \t")
	r, _ := utf8.DecodeRuneInString(s)
	switch {
	case len(rest) < len(s):
		return nameSpace(s[:len(s)-len(rest)]), true
	case s == "" || r == '\n':
		return "the line's end", false
	case r == '\\':
		return "the escape " + text.Line(text.Head(s, len(`\u0000`)), 10) + " written out", true
	case r < utf8.RuneSelf:
		return fmt.Sprintf("%q", r), false
	case characterNames[r] != "":
		return fmt.Sprintf(`%s (%c, in JSON \u%04x)`, characterNames[r], r, r), true
	}
	return fmt.Sprintf("%#U", r), true
}

func nameSpace(space string) string {
	var names []string
	if tabs := strings.Count(space, "\t"); tabs > 0 {
		names = append(names, text.Count(tabs, "tab"))
	}
	if spaces := strings.Count(space, " "); spaces > 0 {
		names = append(names, text.Count(spaces, "space"))
	}
	return strings.Join(names, " and ")
}
