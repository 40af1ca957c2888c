package secrets

import (
	"sort"
	"strings"
)

// A terminal's colour codes can stand inside a secret, or between it and its key, so a text is searched without them.

// A colourCode is one that was taken out: its place in the plain text, and the bytes of all codes up to and including it.
type colourCode struct{ at, removed int }

// colourCodes are in order.
type colourCodes []colourCode

func withoutColours(text string) (plain string, codes colourCodes) {
	const start = "\x1b["
	if !strings.Contains(text, start) {
		return text, nil
	}
	var kept strings.Builder
	kept.Grow(len(text))
	codes = make(colourCodes, 0, strings.Count(text, start))
	removed := 0
	for {
		before, after, found := strings.Cut(text, start)
		kept.WriteString(before)
		if !found {
			return kept.String(), codes
		}
		text = after[span(after, 0, digit|colourSign):]
		if isAt(text, 0, letter) {
			text = text[1:]
		}
		removed += len(start) + len(after) - len(text)
		codes = append(codes, colourCode{at: kept.Len(), removed: removed})
	}
}

// placeIn moves findings from the plain text to the one with the codes. A code at either end stays outside.
func (c colourCodes) placeIn(findings []finding) []finding {
	removedBefore := func(at int) int {
		count := sort.Search(len(c), func(i int) bool { return c[i].at >= at })
		if count == 0 {
			return 0
		}
		return c[count-1].removed
	}
	for i := range findings {
		f := &findings[i]
		f.start += removedBefore(f.start + 1)
		f.end += removedBefore(f.end)
	}
	return findings
}
