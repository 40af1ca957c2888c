package secrets

import (
	"bytes"
	"io"

	"github.com/paddock/paddock/internal/text"
)

const (
	// maxHeld is how much of an unfinished line is held back, and lookAhead how much of it stays when the rest goes.
	maxHeld   = 256 << 10
	lookAhead = 2 * maxToken
)

// A Writer masks a stream. It passes on whole lines, so that no secret is split between two writes.
type Writer struct {
	masker *Masker
	to     io.Writer
	place  string
	held   []byte
}

// Writer returns one that writes to another. The caller must call Flush.
func (m *Masker) Writer(to io.Writer, place string) *Writer {
	return &Writer{masker: m, to: to, place: place}
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.masker == nil {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	if bytes.IndexByte(p, '\n') < 0 && len(w.held) < maxHeld {
		return len(p), nil
	}
	if lines := wholeLines(w.held); len(w.held)-lines < maxHeld {
		return len(p), w.pass(w.masker.Mask(string(w.held[:lines]), w.place), lines)
	}
	return len(p), w.pass(w.masker.maskStart(string(w.held), w.place))
}

// Flush passes on the last line, which need not have an end.
func (w *Writer) Flush() error { return w.pass(w.masker.Mask(string(w.held), w.place), len(w.held)) }

// pass writes masked text in place of that many held bytes.
func (w *Writer) pass(masked string, length int) error {
	if length == 0 {
		return nil
	}
	w.held = w.held[:copy(w.held, w.held[length:])]
	_, err := io.WriteString(w.to, masked)
	return err
}

// wholeLines returns how many bytes can be masked without those to come. A private key must wait for its last line.
func wholeLines(held []byte) int {
	end := bytes.LastIndexByte(held, '\n') + 1
	recent := max(end-maxKeyBytes, 0)
	if !bytes.Contains(held[recent:end], []byte("-----BEGIN")) {
		return end
	}
	begin := recent + bytes.LastIndex(held[recent:end], []byte("-----BEGIN"))
	firstLine, rest, _ := bytes.Cut(held[begin:end], []byte("\n"))
	hasEnd := bytes.Contains(firstLine, []byte("-----END")) || bytes.Contains(rest, []byte("-----END"))
	if hasEnd || !bytes.Contains(firstLine, []byte("PRIVATE KEY")) {
		return end
	}
	return bytes.LastIndexByte(held[:begin], '\n') + 1
}

// maskStart masks a very long line up to a place near its end at which no secret is cut, and returns that place too.
func (m *Masker) maskStart(line, place string) (masked string, length int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	length = len(text.HeadWords(line, len(line)-lookAhead))
	findings := m.secretsIn(line)
	count := 0
	// A value that starts soon after the place may have its key before it.
	for count < len(findings) && findings[count].start < length+2*maxKey && findings[count].end < len(line)-maxToken {
		length = max(length, findings[count].end)
		count++
	}
	if count < len(findings) && findings[count].start > 0 {
		length = min(length, findings[count].start)
	}
	return m.replace(line[:length], findings[:count], place), length
}
