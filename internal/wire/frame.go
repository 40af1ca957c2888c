package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"
)

// Kind says what a frame carries.
type Kind byte

// The kinds of frame. An empty Data frame from the host ends a command's standard input.
const (
	Message Kind = iota + 1 // a Request or a Reply, as JSON
	Data                    // standard input or output, or a file's content
	Stderr
	Text // the text of the Reply that follows, which as JSON would take longer to decode than to read
)

const (
	// MaxFrame bounds what either side allocates on the other's word.
	MaxFrame   = 1 << 20
	headerSize = 5
	chunkSize  = 128 << 10
)

// ErrTooLarge refuses a frame of more than MaxFrame bytes.
var ErrTooLarge = errors.New("the call is over the limit of 1 MiB")

// WriteFrame sends one frame in one Write, so that goroutines can share a writer that locks.
func WriteFrame(w io.Writer, kind Kind, payload []byte) error {
	if len(payload) > MaxFrame {
		return ErrTooLarge
	}
	_, err := w.Write(appendFrame(make([]byte, 0, headerSize+len(payload)), kind, payload))
	return err
}

func appendFrame[T string | []byte](to []byte, kind Kind, payload T) []byte {
	to = append(to, byte(kind))
	to = binary.BigEndian.AppendUint32(to, uint32(len(payload)))
	return append(to, payload...)
}

// ReadFrame receives one frame.
func ReadFrame(r io.Reader) (Kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	kind := Kind(header[0])
	size := binary.BigEndian.Uint32(header[1:])
	if kind < Message || kind > Text {
		return 0, nil, fmt.Errorf("unknown kind of frame %d", kind)
	}
	if size > MaxFrame {
		return 0, nil, ErrTooLarge
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return kind, payload, err
}

// Send writes a request or a reply.
func Send[T Request | Reply](w io.Writer, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	reply, isReply := any(message).(Reply)
	if !isReply || reply.Text == "" {
		return WriteFrame(w, Message, payload)
	}
	text := reply.Text[:min(len(reply.Text), MaxFrame)]
	frames := make([]byte, 0, 2*headerSize+len(text)+len(payload))
	frames = appendFrame(frames, Text, text)
	frames = appendFrame(frames, Message, payload)
	_, err = w.Write(frames)
	return err
}

// Receive reads up to the next request or reply. It copies the frames before it to data and stderr.
func Receive[T Request | Reply](r io.Reader, data, stderr io.Writer) (message T, err error) {
	for {
		kind, payload, err := ReadFrame(r)
		if err != nil {
			return message, err
		}
		switch kind {
		case Message:
			err = json.Unmarshal(payload, &message)
			return message, err
		case Text:
			if reply, ok := any(&message).(*Reply); ok {
				reply.Text = validText(payload)
			}
		case Data:
			_, err = data.Write(payload)
		case Stderr:
			_, err = stderr.Write(payload)
		}
		if err != nil {
			return message, err
		}
	}
}

func validText(payload []byte) string {
	if !utf8.Valid(payload) {
		payload = bytes.ToValidUTF8(payload, []byte("\uFFFD"))
	}
	return string(payload)
}

// Framer is a writer that wraps what it is given in frames of one kind.
type Framer struct {
	W    io.Writer
	Kind Kind
}

func (f Framer) Write(p []byte) (int, error) {
	for done := 0; done < len(p); done += chunkSize {
		if err := WriteFrame(f.W, f.Kind, p[done:min(done+chunkSize, len(p))]); err != nil {
			return done, err
		}
	}
	return len(p), nil
}

// A LockedWriter keeps the frames of several goroutines whole.
type LockedWriter struct {
	W  io.Writer
	mu sync.Mutex
}

func (l *LockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.W.Write(p)
}

// SendInput sends all of r as Data frames, and then the empty frame that ends it.
func SendInput(w io.Writer, r io.Reader) error {
	if _, err := io.Copy(Framer{w, Data}, r); err != nil {
		return err
	}
	return WriteFrame(w, Data, nil)
}

// ReceiveInput copies what SendInput sent to w.
func ReceiveInput(w io.Writer, r io.Reader) error {
	for {
		_, payload, err := ReadFrame(r)
		if err != nil || len(payload) == 0 {
			return err
		}
		if _, err := w.Write(payload); err != nil {
			return err
		}
	}
}
