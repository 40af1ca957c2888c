//go:build linux

package process

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// drainTime is how long a call waits for output once its command has exited.
// It cannot wait for the end: a child that lives on may hold the pipe open.
const drainTime = 20 * time.Millisecond

// An outputPipe takes a command's output at w, and copies it to a writer.
type outputPipe struct {
	r, w  *os.File
	ended chan struct{}
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func newOutputPipe(to io.Writer) (*outputPipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return copyOutput(r, w, to), nil
}

// copyOutput copies what is written at w, and so comes out at r. It closes r once no process has w.
func copyOutput(r, w *os.File, to io.Writer) *outputPipe {
	p := &outputPipe{r: r, w: w, ended: make(chan struct{})}
	go func() {
		defer r.Close()
		buffer := copyBuffers.Get().(*[32 << 10]byte)
		defer copyBuffers.Put(buffer)
		_, err := io.CopyBuffer(to, struct{ io.Reader }{r}, buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// A slow receiver must still get all that the command wrote.
			_ = r.SetReadDeadline(time.Time{})
			_, _ = io.CopyN(to, r, unread(r))
		}
		close(p.ended)
		// Children that live on would die of SIGPIPE if nobody read.
		_, _ = io.Copy(io.Discard, r)
	}()
	return p
}

// drain returns once nothing more will be copied to the writer.
func (p *outputPipe) drain() {
	_ = p.r.SetReadDeadline(time.Now().Add(drainTime))
	<-p.ended
}

func unread(pipe *os.File) int64 {
	var n int
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}
