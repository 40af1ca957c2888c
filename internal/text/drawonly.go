package text

import (
	"bytes"
	"io"
	"unicode/utf8"
)

// DrawOnly passes on a program's output for a terminal, without the sequences that do more than draw. Those can write
// and read the clipboard, set a title and have it typed back, move the window, print, or send a file. Fill in To.
type DrawOnly struct {
	To io.Writer
	// held is the start of a sequence or a character that has not ended.
	held []byte
	// inString is set within a sequence that carries a text.
	inString bool
}

const (
	escape = 0x1b
	// maxSequence is longer than any that draws.
	maxSequence = 256
)

func (d *DrawOnly) Write(p []byte) (int, error) {
	rest := append(d.held, p...) //nolint:gocritic // The rest becomes what is held.
	var out []byte
	for len(rest) > 0 {
		size, draws := d.next(rest)
		if size == 0 {
			break
		}
		if draws {
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	d.held = bytes.Clone(rest)
	_, err := d.To.Write(out)
	return len(p), err
}

// next returns the length of the first character or sequence, or 0 if that is not whole yet, and whether it may pass.
func (d *DrawOnly) next(rest []byte) (size int, draws bool) {
	const enquiry, bell = 0x05, 0x07
	switch {
	case rest[0] == escape:
		d.inString = false
		return d.sequence(rest)
	case d.inString:
		// A line feed ends it too, so that a stray start, as in a binary file, does not swallow all that follows.
		d.inString = rest[0] != bell && rest[0] != '\n'
		return 1, false
	case !utf8.FullRune(rest):
		return 0, false
	}
	// The controls from 0x80 on are other spellings of the sequences' starts.
	r, size := utf8.DecodeRune(rest)
	return size, r != enquiry && (r < 0x80 || r > 0x9f) && (r != utf8.RuneError || size > 1)
}

// sequence is next for what starts with an escape.
func (d *DrawOnly) sequence(rest []byte) (size int, draws bool) {
	if len(rest) == 1 {
		return 0, false
	}
	if bytes.ContainsAny(rest[1:2], "]PX^_k") {
		d.inString = true
		return 2, false
	}
	// A control sequence has numbers before its last byte, and any other only marks.
	isControl := rest[1] == '['
	start := 1
	lastInner := byte('/')
	if isControl {
		start = 2
		lastInner = '?'
	}
	for at := start; at < len(rest); at++ {
		c := rest[at]
		switch {
		case c < ' ' || c > '~' || at == maxSequence:
			return at, false
		case c <= lastInner:
			continue
		case isControl:
			const window, printer = 't', 'i'
			return at + 1, c != window && c != printer
		}
		const endOfString, otherEncoding = '\\', '%'
		return at + 1, c != endOfString && rest[1] != otherEncoding
	}
	return 0, false
}
