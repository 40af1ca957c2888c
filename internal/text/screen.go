package text

import (
	"bytes"
	"io"
	"strconv"
	"unicode/utf8"
)

// Screen passes on a program's output as a terminal would leave it: a line that was redrawn comes once, as it was last,
// and colours are gone. What has scrolled away or was cleared stays. Fill in To, and call Flush at the end.
type Screen struct {
	To io.Writer
	// text is the latest output, up to the end of the cursor's line. Below has the lines under that, the nearest last.
	text  []byte
	below [][]byte
	// redraws is set while the cursor is at the start of a line that the next text replaces.
	redraws bool
	// partial is an escape sequence that has not ended yet.
	partial []byte
}

// screenBytes is how far back the output can be redrawn.
const screenBytes = 32 << 10

var escapeSequence = Pattern(`^\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-Z\\^-~])`)

func (s *Screen) Write(p []byte) (int, error) {
	rest := p
	if s.partial != nil {
		rest = append(s.partial, p...) //nolint:gocritic // It is used up here.
		s.partial = nil
	}
	if !s.redraws && len(s.below) == 0 && isPlain(rest) {
		s.text = append(s.text, rest...)
		rest = nil
	}
	for len(rest) > 0 {
		rest = rest[s.draw(rest):]
	}
	if len(s.text) < 4*screenBytes {
		return len(p), nil
	}
	gone := len(s.text) - screenBytes
	_, err := s.To.Write(s.text[:gone])
	s.text = s.text[:copy(s.text, s.text[gone:])]
	return len(p), err
}

// isPlain is far quicker than a look at each byte.
func isPlain(p []byte) bool {
	return bytes.IndexByte(p, '\r') < 0 && bytes.IndexByte(p, '\b') < 0 && bytes.IndexByte(p, escape) < 0
}

// Flush passes on all that is on the screen.
func (s *Screen) Flush() error {
	for len(s.below) > 0 {
		s.down()
	}
	_, err := s.To.Write(append(s.text, s.partial...))
	*s = Screen{To: s.To}
	return err
}

// draw acts on the control or the text at the start of some output, and returns its length.
func (s *Screen) draw(output []byte) int {
	switch output[0] {
	case '\r':
		s.redraws = true
	case '\n':
		s.down()
	case '\b':
		if _, size := utf8.DecodeLastRune(s.text); !bytes.HasSuffix(s.text, []byte("\n")) {
			s.text = s.text[:len(s.text)-size]
		}
	case escape:
		return s.obey(output)
	default:
		end := bytes.IndexAny(output, "\r\n\b\x1b")
		if end < 0 {
			end = len(output)
		}
		// In UTF-16, a zero stands between the two characters that end a line.
		if s.redraws && string(output[:end]) != "\x00" {
			s.eraseLine()
		}
		s.text = append(s.text, output[:end]...)
		return end
	}
	return 1
}

// obey is draw for an escape sequence. Only those that redraw have an effect.
func (s *Screen) obey(output []byte) int {
	parts := escapeSequence().FindSubmatch(output[:min(len(output), 8*maxSequence)])
	if parts == nil && len(output) < 8*maxSequence && bytes.IndexByte(output, '\n') < 0 {
		s.partial = bytes.Clone(output)
		return len(output)
	}
	if parts == nil {
		return 1
	}
	number, _ := strconv.Atoi(string(parts[1])) // it is 0 if left out
	const mostLines = 500
	switch string(parts[2]) {
	case "A", "F":
		for range min(max(number, 1), mostLines) {
			s.up()
		}
	case "B", "E":
		for range min(max(number, 1), len(s.below)) {
			s.down()
		}
	case "G":
		s.redraws = s.redraws || number <= 1
	case "D":
		s.redraws = s.redraws || number >= len(s.text)-s.lineStart()
	case "K":
		if s.redraws || number > 0 {
			s.eraseLine()
		}
	case "J":
		if number == 0 {
			s.eraseBelow()
		}
	}
	return len(parts[0])
}

func (s *Screen) lineStart() int { return bytes.LastIndexByte(s.text, '\n') + 1 }

func (s *Screen) eraseLine() {
	s.text = s.text[:s.lineStart()]
	s.redraws = false
}

func (s *Screen) eraseBelow() {
	s.below = nil
	if s.redraws {
		s.eraseLine()
	}
}

func (s *Screen) up() {
	start := s.lineStart()
	if start == 0 {
		return
	}
	s.below = append(s.below, bytes.Clone(s.text[start:]))
	s.text = s.text[:start-1]
	s.redraws = true
}

func (s *Screen) down() {
	s.text = append(s.text, '\n')
	s.redraws = len(s.below) > 0
	if last := len(s.below) - 1; last >= 0 {
		s.text = append(s.text, s.below[last]...)
		s.below = s.below[:last]
	}
}
