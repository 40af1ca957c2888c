package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
)

// Sealed is the guest's last argument where its output also goes to a log, as a pod's does. The host then
// starts the stream with a key, and the output is encrypted: it holds the project's files. Input is not logged.
const Sealed = "sealed"

// WitnessPort is where the guest listens as a witness.
const WitnessPort = "31281"

const keySize = 32

func keyStream(key []byte) cipher.Stream {
	block, _ := aes.NewCipher(key) // the size is right
	return cipher.NewCTR(block, make([]byte, aes.BlockSize))
}

// Seal is the guest's side. It answers the key with one byte.
func Seal(in io.Reader, out io.Writer) (io.Writer, error) {
	key := make([]byte, keySize)
	if _, err := io.ReadFull(in, key); err != nil {
		return nil, err
	}
	sealed := cipher.StreamWriter{S: keyStream(key), W: out}
	_, err := sealed.Write([]byte{0})
	return sealed, err
}

// Unseal is the host's side. It returns once the guest has answered.
func Unseal(in io.Reader, out io.Writer) (io.Reader, error) {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	plain := cipher.StreamReader{S: keyStream(key), R: in}
	if _, err := out.Write(key); err != nil {
		return plain, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(plain, answer[:]); err != nil {
		return plain, err
	}
	if answer[0] != 0 {
		return plain, errors.New("the guest's output is garbled")
	}
	return plain, nil
}
