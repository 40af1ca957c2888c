package wire

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// A podOutput logs all that is written, and passes it on once some writes have been lost.
type podOutput struct {
	log      bytes.Buffer
	attached io.Writer
	lost     int
}

func (o *podOutput) Write(p []byte) (int, error) {
	o.log.Write(p)
	o.lost--
	if o.lost >= 0 {
		return len(p), nil
	}
	return o.attached.Write(p)
}

func TestASealedStreamStartsThoughItsFirstOutputIsLost(t *testing.T) {
	for lost := range 3 {
		stdin, toGuest, err := os.Pipe()
		Check(t, err)
		fromGuest, stdout, err := os.Pipe()
		Check(t, err)
		output := &podOutput{attached: stdout, lost: lost}
		ended := make(chan error)
		go func() {
			sealed, err := Seal(stdin, output)
			if err == nil {
				_, err = io.Copy(sealed, stdin)
			}
			_ = stdout.Close()
			ended <- err
		}()
		plain := Must(Unseal(fromGuest, toGuest))(t)
		Must(toGuest.WriteString("a project's file"))(t)
		Check(t, toGuest.Close())
		Equal(t, string(Must(io.ReadAll(plain))(t)), "a project's file")
		Check(t, <-ended)
		Lacks(t, output.log.String(), "project")
	}
}

func TestOtherBytesStartNoSealedStream(t *testing.T) {
	_, err := Seal(strings.NewReader("..x"), io.Discard)
	Fails(t, err, "garbled")
	_, err = Unseal(strings.NewReader("..x"), io.Discard)
	Fails(t, err, "garbled")
}
