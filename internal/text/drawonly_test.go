package text

import (
	"slices"
	"strings"
	"testing"
)

func TestDrawOnly(t *testing.T) {
	const drawing = "é\x1b[1;31mred\x1b[m\x1b[?1049h\x1b[2J\x1b(B\x1b7\x1b[6n\r\n\a"
	for given, want := range map[string]string{
		drawing:                            drawing,
		"a\x1b]52;c;aGk=\ab":               "ab",
		"a\x1b]0;title\x1b\\b\x1b[21t":     "ab",
		"a\x1bPtmux;\x1b\x1b]52;x\a\x1b\\": "a",
		"a\x1b_Gfile\x1b\\b\x1b[5i\x05":    "ab",
		"a\u009d52;x\x9d52;x":              "a52;x52;x",
		"a\x1b]never ended\nb":             "ab",
		"a\x1b\x00]52;x":                   "a\x00]52;x",
	} {
		for _, size := range []int{1, 2, 100} {
			var out strings.Builder
			filter := &DrawOnly{To: &out}
			for piece := range slices.Chunk([]byte(given), size) {
				if _, err := filter.Write(piece); err != nil {
					t.Fatal(err)
				}
			}
			if out.String() != want {
				t.Errorf("%q in pieces of %d: got %q, want %q", given, size, out.String(), want)
			}
		}
	}
}
