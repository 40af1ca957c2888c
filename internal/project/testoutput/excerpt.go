package testoutput

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// An excerpt stays within about 5 KB, which a small model's window can take several times.
const (
	failureBytes = 3500
	tailBytes    = 1200
	lineBytes    = 300
	// These many lines around a failure explain it.
	linesBefore = 3
	linesAfter  = 12
)

// A numberedLine is a line of the output, with its place there.
type numberedLine struct {
	number int
	text   string
	traits traits
}

// An excerpt gathers the first failures of an output, and its last lines.
type excerpt struct {
	count       int
	failures    []numberedLine
	failureSize int
	// following is how many more lines belong to the latest failure.
	following int
	// latest holds the last few lines, each at its number modulo linesBefore.
	latest [linesBefore]numberedLine
	// end is the end of the output: all of it, or more than tailBytes.
	end []byte
}

func (e *excerpt) add(content string, found traits) {
	e.count++
	line := numberedLine{number: e.count, text: content, traits: found}
	if e.failureSize < failureBytes && !found.has(routine) {
		e.judge(line)
	}
	e.latest[e.count%linesBefore] = line
	if len(e.end) > 8*tailBytes {
		e.end = slices.Delete(e.end, 0, len(e.end)-2*tailBytes)
	}
	e.end = append(e.end, content...)
	e.end = append(e.end, '\n')
}

// tail returns as many of the last lines as fit in tailBytes.
func (e *excerpt) tail() (lines []numberedLine) {
	rest := string(e.end)
	for len(rest) > tailBytes {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	number := e.count - strings.Count(rest, "\n")
	for line := range strings.Lines(rest) {
		number++
		lines = append(lines, numberedLine{number: number, text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// judge keeps a line that tells of a failure, or follows one.
func (e *excerpt) judge(line numberedLine) {
	if line.traits.has(saysFailed) {
		for number := max(line.number-linesBefore, 1); number < line.number; number++ {
			if earlier := e.latest[number%linesBefore]; !earlier.traits.has(routine) {
				e.keep(earlier)
			}
		}
		e.following = linesAfter + 1
	}
	if e.following > 0 {
		e.following--
		e.keep(line)
	}
}

func (e *excerpt) keep(line numberedLine) {
	if len(e.failures) == 0 || e.failures[len(e.failures)-1].number < line.number {
		line.text = strings.Clone(line.text) // it is a part of a large write
		e.failures = append(e.failures, line)
		e.failureSize += len(line.text) + 1
	}
}

// Excerpt returns the lines that tell of the first failures, and then the last lines. It says what it leaves out.
func (r *Reader) Excerpt() string {
	var out strings.Builder
	last := 0
	for _, lines := range [][]numberedLine{r.excerpt.failures, r.excerpt.tail()} {
		for _, line := range lines {
			if line.number <= last {
				continue
			}
			if skipped := line.number - last - 1; skipped > 0 {
				fmt.Fprintf(&out, "[%s left out]\n", text.Count(skipped, "line"))
			}
			out.WriteString(line.text + "\n")
			last = line.number
		}
	}
	return out.String()
}
