//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

const (
	maxMatches    = 200
	maxMatchBytes = 300
	// A line longer than the buffer is searched in pieces.
	grepBuffer = 256 << 10
	grepBatch  = 32
	maxBatches = 16
)

// A descriptor is read without the system calls that os.File spends on each file that it opens.
type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

func (d descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(d), p)
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// file returns the matching lines of a file. It stops at the first piece that looks binary.
func (m *matcher) file(ctx context.Context, path string) (hits []string) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := descriptor(fd)
	defer file.Close()
	number := 1  // of the first line in the buffer
	carried := 0 // bytes of an unfinished line at the start of the buffer
	for ctx.Err() == nil && len(hits) <= maxMatches {
		n, err := io.ReadFull(file, m.buffer[carried:])
		chunk := m.buffer[:carried+n]
		if looksBinary(chunk) {
			break
		}
		if number == 1 {
			chunk = bytes.TrimPrefix(chunk, []byte("\uFEFF"))
		}
		if err != nil {
			return m.scan(hits, chunk, number)
		}
		whole := bytes.LastIndexByte(chunk, '\n') + 1
		if whole == 0 {
			whole = len(chunk)
		}
		hits = m.scan(hits, chunk[:whole], number)
		number += bytes.Count(chunk[:whole], []byte("\n"))
		carried = copy(m.buffer, chunk[whole:])
	}
	return hits
}

// A batch is files that one worker searches. Its hits are there once done is closed.
type batch struct {
	paths []string
	hits  [][]string
	done  chan struct{}
}

// batches searches while it walks, and returns the batches in order. The caller must end ctx.
func (m *matcher) batches(ctx context.Context, s search) <-chan *batch {
	ordered := make(chan *batch, maxBatches)
	work := make(chan *batch, maxBatches+1)
	for range processors {
		go m.fork().searchBatches(ctx, work)
	}
	go func() {
		defer close(ordered)
		defer close(work)
		var paths []string
		send := func() {
			b := &batch{paths: paths, done: make(chan struct{})}
			select {
			case ordered <- b:
				work <- b
			case <-ctx.Done():
			}
			paths = nil
		}
		for path, regular := range s.files(ctx) {
			if regular {
				paths = append(paths, path)
			}
			if len(paths) == grepBatch {
				send()
			}
		}
		send()
	}()
	return ordered
}

func (m *matcher) searchBatches(ctx context.Context, work <-chan *batch) {
	for b := range work {
		for _, path := range b.paths {
			b.hits = append(b.hits, m.file(ctx, path))
		}
		close(b.done)
	}
}

func grep(ctx context.Context, root string, r wire.Grep) (string, error) {
	m, errPattern := newMatcher(r.Pattern)
	s, errPath := newSearch(root, r.Path, r.Glob)
	if err := errors.Join(errPattern, errPath); err != nil {
		return "", err
	}
	if !s.isDir {
		file, _, err := openRegular(s.start)
		if err != nil {
			return "", err
		}
		_ = file.Close()
	}
	narrow := widen()
	defer narrow()
	searching, stop := context.WithCancel(ctx)
	defer stop()
	out := page{room: maxMatches}
	for b := range m.batches(searching, s) {
		<-b.done
		for i, hits := range b.hits {
			for _, hit := range hits {
				if !out.add(shown(s.relative(b.paths[i])), ":", hit) {
					return out.String() + "[more lines match; narrow the pattern, the path or the glob]", nil
				}
			}
		}
	}
	return cmp.Or(out.String(), "(no matches)"), context.Cause(ctx)
}
