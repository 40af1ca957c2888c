package patch

import (
	"fmt"
	"slices"
	"strings"
)

// A Hunk is edits that lie close together, as a diff shows them.
type Hunk struct {
	// old is all lines of the earlier text, and shift the number that the edits before this hunk have added to it.
	old   []string
	shift int
	edits []edit
	// from and to bound the lines of old that it shows.
	from, to int
}

// Hunks returns, in order, those that turn one text into another.
func Hunks(before, after string) []Hunk {
	old := split(before)
	whole := Hunk{old: old, edits: edits(before, after), to: len(old)}
	return whole.divide(2 * contextLines)
}

// Split returns a hunk for each run of changed lines.
func (h Hunk) Split() []Hunk { return h.divide(0) }

// divide starts a new hunk wherever more than gap lines lie between two edits.
func (h Hunk) divide(gap int) (parts []Hunk) {
	shift := h.shift
	earliest := h.from
	for rest := h.edits; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].start-rest[count-1].end <= gap {
			count++
		}
		part := Hunk{old: h.old, shift: shift, edits: rest[:count]}
		end := rest[count-1].end
		part.from = max(rest[0].start-contextLines, earliest)
		part.to = min(end+contextLines, h.to)
		rest = rest[count:]
		if len(rest) > 0 {
			part.to = min(part.to, rest[0].start)
		}
		parts = append(parts, part)
		shift += part.growth()
		earliest = end
	}
	return parts
}

// growth is the number of lines that the hunk adds, less those that it removes.
func (h Hunk) growth() (lines int) {
	for _, e := range h.edits {
		lines += e.growth()
	}
	return lines
}

func (e edit) growth() int { return len(e.lines) - (e.end - e.start) }

// String returns the hunk as a diff has it.
func (h Hunk) String() string {
	var out strings.Builder
	write := func(mark byte, lines []string) {
		for _, line := range lines {
			out.WriteByte(mark)
			out.WriteString(line)
			if !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(h.from, h.to), span(h.from+h.shift, h.to+h.shift+h.growth()))
	at := h.from
	for _, e := range h.edits {
		write(' ', h.old[at:e.start])
		write('-', h.old[e.start:e.end])
		write('+', e.lines)
		at = e.end
	}
	write(' ', h.old[at:h.to])
	return out.String()
}

// WithHunks returns a text with some of the hunks that were made from it. They must be in order.
func WithHunks(before string, hunks []Hunk) string {
	var chosen []edit
	for _, hunk := range hunks {
		chosen = slices.Concat(chosen, hunk.edits)
	}
	old := split(before)
	return edited(old, 0, len(old), chosen)
}

// edited returns the lines from start up to end, with edits that lie among them and do not overlap.
func edited(lines []string, start, end int, all []edit) string {
	var out []string
	at := start
	for _, e := range all {
		out = append(out, lines[at:e.start]...)
		out = append(out, e.lines...)
		at = e.end
	}
	return strings.Join(append(out, lines[at:end]...), "")
}
