package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"time"
)

// Sealed is the guest's last argument where its output also goes to a log, as a pod's does. The host then
// sends a key first, and the output is encrypted: it holds the project's files. Input is not logged.
const Sealed = "sealed"

// WitnessPort is where the guest listens as a witness.
const WitnessPort = "31281"

const keySize = 32

func keyStream(key []byte) cipher.Stream {
	block, _ := aes.NewCipher(key) // the size is right
	return cipher.NewCTR(block, make([]byte, aes.BlockSize))
}

// containerd passes a pod's input on before it has attached the output, so the guest's first bytes may be lost.
// The host therefore knocks until a knock comes back. Then it sends keyFollows and the key. The guest echoes each mark.
const (
	knock      = '.'
	keyFollows = 'k'
	knockPause = 100 * time.Millisecond
)

var errGarbled = errors.New("the stream between Paddock and the guest is garbled")

// skipKnocks reads up to keyFollows, and copies all those marks to echo.
func skipKnocks(in io.Reader, echo io.Writer) error {
	for {
		var mark [1]byte
		if _, err := io.ReadFull(io.TeeReader(in, echo), mark[:]); err != nil || mark[0] == keyFollows {
			return err
		}
		if mark[0] != knock {
			return errGarbled
		}
	}
}

// Seal is the guest's side.
func Seal(in io.Reader, out io.Writer) (io.Writer, error) {
	if err := skipKnocks(in, out); err != nil {
		return nil, err
	}
	key := make([]byte, keySize)
	if _, err := io.ReadFull(in, key); err != nil {
		return nil, err
	}
	return cipher.StreamWriter{S: keyStream(key), W: out}, nil
}

// Unseal is the host's side. It returns once the guest has answered.
func Unseal(in io.Reader, out io.Writer) (io.Reader, error) {
	if err := knockUntilHeard(in, out); err != nil {
		return nil, err
	}
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	if _, err := out.Write(append([]byte{keyFollows}, key...)); err != nil {
		return nil, err
	}
	return cipher.StreamReader{S: keyStream(key), R: in}, skipKnocks(in, io.Discard)
}

func knockUntilHeard(in io.Reader, out io.Writer) error {
	heard := make(chan error, 1)
	go func() {
		_, err := io.CopyN(io.Discard, in, 1)
		heard <- err
	}()
	for {
		if _, err := out.Write([]byte{knock}); err != nil {
			return err
		}
		select {
		case err := <-heard:
			return err
		case <-time.After(knockPause):
		}
	}
}
