package secrets

import (
	"sort"
	"strings"
)

// A terminal's colour codes can stand inside a secret, or between it and its key, and so can the zero bytes of UTF-16.
// So a text is searched without them.

// A gap is where some were taken out: its place in the plain text, and the bytes of all gaps up to and including it.
type gap struct{ at, removed int }

// gaps are in order.
type gaps []gap

func withoutColours(text string) (plain string, codes gaps) {
	const start = "\x1b["
	if !strings.Contains(text, start) {
		return text, nil
	}
	var kept strings.Builder
	kept.Grow(len(text))
	codes = make(gaps, 0, strings.Count(text, start))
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
		codes = append(codes, gap{at: kept.Len(), removed: removed})
	}
}

// withoutPadding takes out the zero bytes between the letters of UTF-16, also once they have become U+FFFD.
// One that only ends an item of a list stays, since the next one is further off than a letter.
func withoutPadding(text string) (plain string, padding gaps) {
	zero := "\x00"
	if !strings.Contains(text, zero) {
		zero = "\uFFFD"
	}
	if !strings.Contains(text, zero) {
		return text, nil
	}
	var kept strings.Builder
	followsALetter := false
	for {
		before, after, found := strings.Cut(text, zero)
		kept.WriteString(before)
		if !found {
			return kept.String(), padding
		}
		leadsALetter := after != "" && strings.HasPrefix(after[1:], zero)
		if followsALetter || leadsALetter {
			padding = append(padding, gap{at: kept.Len(), removed: (len(padding) + 1) * len(zero)})
		} else {
			kept.WriteString(zero)
		}
		followsALetter = leadsALetter
		text = after
	}
}

// placeIn moves findings from the plain text to the one with the gaps. A gap at either end stays outside.
func (c gaps) placeIn(findings []finding) []finding {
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
