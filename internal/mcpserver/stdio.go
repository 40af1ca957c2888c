package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

const (
	// maxReadAhead bounds the input that is held while the server cannot take it.
	maxReadAhead = 64 << 20
	// writeGrace is how long a host may leave the output unread, once the server has been told to end.
	writeGrace = 2 * time.Second
)

// ServeStdio serves one host until its input closes or ctx ends. Either cancels the calls in progress,
// even if the host has stopped reading.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	ending, end := context.WithCancel(ctx)
	defer end()
	stdio := server.NewStdioServer(s.mcp)
	server.WithWorkerPoolSize(workers)(stdio)
	s.cancels.onStdio.Store(true)
	err := stdio.Listen(ctx, readAhead(io.TeeReader(in, &s.cancels), end), &patientWriter{out: out, ending: ending.Done()})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// An eagerReader reads its source before it is asked to. The library does not read while it waits
// to write an answer, and so would never come to the end of the input.
type eagerReader struct {
	changed *sync.Cond
	held    bytes.Buffer
	err     error
}

// readAhead calls ended once the source has no more.
func readAhead(source io.Reader, ended func()) *eagerReader {
	r := &eagerReader{changed: sync.NewCond(&sync.Mutex{})}
	go func() {
		defer ended()
		chunk := make([]byte, 32<<10)
		for {
			n, err := source.Read(chunk)
			r.add(chunk[:n], err)
			if err != nil {
				return
			}
		}
	}()
	return r
}

// add holds a chunk, and waits while too much is held.
func (r *eagerReader) add(chunk []byte, err error) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	r.held.Write(chunk)
	r.err = err
	r.changed.Broadcast()
	for r.held.Len() > maxReadAhead && err == nil {
		r.changed.Wait()
	}
}

func (r *eagerReader) Read(p []byte) (int, error) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	for r.held.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.held.Len() == 0 {
		return 0, r.err
	}
	r.changed.Broadcast()
	return r.held.Read(p)
}

// A patientWriter waits for its reader until the server is ending, and a little longer. After that it discards all.
type patientWriter struct {
	out    io.Writer
	ending <-chan struct{}

	mu     sync.Mutex
	gaveUp bool
}

func (w *patientWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gaveUp {
		return len(p), nil
	}
	written := make(chan error, 1)
	go func(own []byte) {
		_, err := w.out.Write(own)
		written <- err
	}(bytes.Clone(p))
	select {
	case err := <-written:
		return len(p), err
	case <-w.ending:
	}
	select {
	case err := <-written:
		return len(p), err
	case <-time.After(writeGrace):
		w.gaveUp = true
		return len(p), nil
	}
}
