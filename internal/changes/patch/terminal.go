package patch

import (
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// A terminal's codes for the styles of a patch.
const (
	bold  = "1"
	red   = "31"
	green = "32"
	cyan  = "36"
)

// ForTerminal makes a patch printable, and leaves out the encoded content of binary files.
func ForTerminal(diff string, coloured bool) string {
	var out strings.Builder
	var inHunk, inBinary bool
	for line := range strings.Lines(diff) {
		style := ""
		switch {
		case strings.HasPrefix(line, "diff --git "):
			style = bold
			inHunk = false
			inBinary = false
		case inBinary:
			continue
		case strings.HasPrefix(line, "@@"):
			style = cyan
			inHunk = true
		case !inHunk:
			style = bold
			inBinary = line == "GIT binary patch\n"
		case line[0] == '+':
			style = green
		case line[0] == '-':
			style = red
		}
		line = text.Printable(text.Escaped(strings.TrimSuffix(line, "\n")))
		if coloured && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[m"
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
