package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestCutsFallOnCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, n := rapid.String().Draw(t, "s"), rapid.IntRange(0, 40).Draw(t, "n")
		head, tail := Head(s, n), Tail(s, n)
		Equal(t, strings.HasPrefix(s, head) && strings.HasSuffix(s, tail), true)
		for _, cut := range []string{head, tail} {
			Equal(t, utf8.ValidString(cut) && len(cut) <= n && len(cut) > min(n, len(s))-utf8.UTFMax, true)
		}
	})
}

func TestPrintable(t *testing.T) {
	Equal(t, Printable("a\tb\r\né\x1b[0m\r\u009b\u202e\x9b"), "a\tb\né\\x1b[0m\\r\\u009b\\u202e\uFFFD")
	Equal(t, Line(" one\n two  three ", 7), "one two…")
}

func TestNearest(t *testing.T) {
	Equal(t, Nearest("NetWrok", []string{"mode", "network", "mounts"}), "network")
}
