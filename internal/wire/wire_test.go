package wire

import (
	"bytes"
	"errors"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestOversizedFrameIsRefusedUnread(t *testing.T) {
	_, _, err := ReadFrame(bytes.NewReader([]byte{byte(Data), 0xff, 0xff, 0xff, 0xff}))
	Equal(t, errors.Is(err, ErrTooLarge), true)
}

// FuzzReceive feeds the host's side whatever a taken-over guest might send.
func FuzzReceive(f *testing.F) {
	var call bytes.Buffer
	Check(f, errors.Join(WriteFrame(&call, Data, []byte("out")), WriteFrame(&call, Stderr, []byte("err")), Send(&call, Reply{Text: "t", Exit: Exit{Code: 1}})))
	f.Add(call.Bytes())
	f.Add([]byte{byte(Message), 0, 0, 0, 1, '['})
	f.Fuzz(func(t *testing.T, stream []byte) {
		var out bytes.Buffer
		reply, err := Receive[Reply](bytes.NewReader(stream), &out, &out)
		Equal(t, out.Len() <= len(stream), true)
		var again bytes.Buffer
		if err == nil && Send(&again, reply) == nil {
			Equal(t, Must(Receive[Reply](&again, &out, &out))(t), reply)
		}
	})
}
