package loop

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A result that is too long for the window is cut in a way that suits its tool, and says how to get the rest.
// A command's output is cut in the sandbox instead, which can keep all of it in a file.

// moreFollows starts the note with which a page of a file ends.
const moreFollows = "[more follows; continue with offset="

// splitNotes takes the notes in brackets off the end of a result.
func splitNotes(result string) (lines, notes []string) {
	lines = strings.Split(strings.TrimSuffix(result, "\n"), "\n")
	end := len(lines)
	for end > 0 && strings.HasPrefix(lines[end-1], "[") && strings.HasSuffix(lines[end-1], "]") {
		end--
	}
	return lines[:end:end], lines[end:]
}

// linesWithin returns how many of the first lines fit, and at least one.
func linesWithin(lines []string, room int) int {
	for i, line := range lines {
		room -= len(line) + 1
		if room < 0 {
			return max(i, 1)
		}
	}
	return len(lines)
}

// cutPage shortens a page of numbered lines, and has the next one start at the first line that it leaves out.
func cutPage(page string, room int) string {
	lines, notes := splitNotes(page)
	for kept := linesWithin(lines, room); kept < len(lines); kept++ {
		number, _, _ := strings.Cut(lines[kept], "\t")
		if _, err := strconv.Atoi(number); err != nil {
			continue
		}
		shown := lines[:kept:kept]
		for _, note := range notes {
			if !strings.HasPrefix(note, moreFollows) {
				shown = append(shown, note)
			}
		}
		return strings.Join(append(shown, moreFollows+number+"]"), "\n")
	}
	// A program's own sandbox may number no lines.
	if len(lines) > 0 && !numbered().MatchString(lines[0]) {
		return text.Ends(page, room)
	}
	return page
}

var numbered = text.Pattern(`^\d+\t`)

// cutList shortens a list of names or of matches.
func cutList(list string, room int) string {
	lines, notes := splitNotes(list)
	kept := linesWithin(lines, room)
	if kept >= len(lines) {
		return list
	}
	more := fmt.Sprintf("[%s not shown; ask for less with a pattern or a path]", text.Count(len(lines)-kept, "further line"))
	return strings.Join(append(append(lines[:kept:kept], more), notes...), "\n")
}

// whole is for a result that has been cut already.
func whole(result string, _ int) string { return result }
