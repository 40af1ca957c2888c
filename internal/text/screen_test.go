package text

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func onScreen(t T, writes ...string) string {
	var shown strings.Builder
	screen := Screen{To: &shown}
	for _, write := range writes {
		Must(screen.Write([]byte(write)))(t)
	}
	Check(t, screen.Flush())
	return shown.String()
}

func TestScreen(t *testing.T) {
	for output, want := range map[string]string{
		" 1%\r 50%\r100%\ndone\n":                               "100%\ndone\n",
		"\r 1%\r 2%ERROR: no room\n\r 3%\r 4%":                  " 2%ERROR: no room\n 4%",
		"a\x00\r\x00\n\x00":                                     "a\x00\x00\n\x00",
		"a\r\nb\r\n":                                            "a\nb\n",
		"wait -\b \b\\\b \b|\b \bok\n":                          "wait ok\n",
		"\x1b[31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b(B":   "red link",
		"status\r\x1b[Kresult\n":                                "result\n",
		"a 1\nb 1\n\x1b[2Aa 2\nb 2\n\x1b[2A\x1b[1Bb 3\nend\n":   "a 2\nb 3\nend\n",
		"top\nx\ny\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gz": "top\nz\n\n",
		"x\ny\n\x1b[2A\x1b[Jz\n":                                "z\n",
		"first run\n\x1b[2J\x1b[Hsecond run\n":                  "first run\nsecond run\n",
		"tabs\tand \xff stay":                                   "tabs\tand \xff stay",
	} {
		Equal(t, onScreen(t, output), want)
		Equal(t, onScreen(t, strings.Split(output, "")...), want)
	}
}

func TestScreenKeepsPlainOutputWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var writes []string
		for _, line := range rapid.SliceOf(rapid.StringMatching(`[ -~é\t\n]{1,20}`)).Draw(t, "lines") {
			writes = append(writes, strings.Repeat(line, rapid.IntRange(1, 3000).Draw(t, "times")))
		}
		Equal(t, onScreen(t, writes...) == strings.Join(writes, ""), true)
	})
}
