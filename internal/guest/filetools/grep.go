//go:build linux

package filetools

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/threads"
	"github.com/paddock/paddock/internal/wire"
)

const (
	maxMatches    = 200
	maxMatchBytes = 300
	// A line longer than the buffer is searched in pieces.
	grepBuffer = 256 << 10
	grepBatch  = 32
	maxBatches = 16
	// These bound the look at files that could not be searched.
	maxUnsure      = 10
	maxUnsureBytes = 1 << 20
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
// It is unsure if the file may have the text in an encoding that it cannot search.
func (m *matcher) file(ctx context.Context, path string) (hits []string, unsure bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer descriptor(fd).Close()
	var file io.Reader = descriptor(fd)
	number := 1  // of the first line in the buffer
	carried := 0 // bytes of an unfinished line at the start of the buffer
	for first := true; ctx.Err() == nil && len(hits) <= maxMatches; first = false {
		n, err := io.ReadFull(file, m.buffer[carried:])
		chunk := m.buffer[:carried+n]
		if declared := declaredUTF16(chunk); first && declared != nil {
			file = declared.NewDecoder().Reader(io.MultiReader(bytes.NewReader(bytes.Clone(chunk)), file))
			continue
		}
		if looksBinary(chunk) {
			return hits, true
		}
		if number == 1 {
			chunk = bytes.TrimPrefix(chunk, []byte("\uFEFF"))
		}
		whole := bytes.LastIndexByte(chunk, '\n') + 1
		if whole == 0 || err != nil {
			whole = len(chunk)
		}
		unsure = unsure || m.beyondASCII && !utf8.Valid(chunk[:whole])
		hits = m.scan(hits, chunk[:whole], number)
		if err != nil {
			break
		}
		number += bytes.Count(chunk[:whole], []byte("\n"))
		carried = copy(m.buffer, chunk[whole:])
	}
	return hits, unsure
}

// mightMatch reports whether a file that could not be searched might have a match. One with NULs might
// if its start matches once they are removed, as UTF-16 would.
func (m *matcher) mightMatch(ctx context.Context, path string) bool {
	file, _, err := OpenRegular(path)
	if err != nil || ctx.Err() != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxUnsureBytes)) // as much as can be read
	return !bytes.Contains(start, []byte{0}) || len(m.scan(nil, bytes.ReplaceAll(start, []byte{0}, nil), 1)) > 0
}

// noMatches says that nothing was found, and names the files that might match in another encoding.
func (m *matcher) noMatches(ctx context.Context, s search, unsure []string) string {
	var names []string
	worker := m.forWorker()
	for _, path := range unsure {
		if len(names) < maxUnsure && worker.mightMatch(ctx, path) {
			names = append(names, shown(s.relative(path)))
		}
	}
	if names == nil {
		return "(no matches)"
	}
	return "No line of UTF-8 text matches. These files are binary or not UTF-8, and may have a match: " +
		strings.Join(names, ", ") + ". Search for a part that is ASCII, or use iconv through run_bash."
}

// A batch is files that one worker searches. Its hits are there once done is closed.
type batch struct {
	paths  []string
	hits   [][]string
	unsure []string
	done   chan struct{}
}

// batches searches while it walks, and returns the batches in order. The caller must end ctx.
func (m *matcher) batches(ctx context.Context, s search) <-chan *batch {
	ordered := make(chan *batch, maxBatches)
	work := make(chan *batch, maxBatches+1)
	for range threads.Processors {
		go m.forWorker().searchBatches(ctx, work)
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
			hits, unsure := m.file(ctx, path)
			b.hits = append(b.hits, hits)
			if unsure {
				b.unsure = append(b.unsure, path)
			}
		}
		close(b.done)
	}
}

// Grep lists the lines that match a pattern. Root is the working directory.
func Grep(ctx context.Context, root string, r wire.Grep) (string, error) {
	m, errPattern := newMatcher(r.Pattern)
	s, errPath := newSearch(root, r.Path, r.Glob)
	if err := errors.Join(errPattern, errPath); err != nil {
		return "", err
	}
	if !s.isDir {
		file, _, err := OpenRegular(s.start)
		if err != nil {
			return "", err
		}
		_ = file.Close()
	}
	done := threads.UseAllProcessors()
	defer done()
	searching, stop := context.WithCancel(ctx)
	defer stop()
	out := page{room: maxMatches}
	var unsure []string
	for b := range m.batches(searching, s) {
		<-b.done
		unsure = append(unsure, b.unsure...)
		for i, hits := range b.hits {
			for _, hit := range hits {
				if !out.add(shown(s.relative(b.paths[i])), ":", hit) {
					return out.String() + "[more lines match; narrow the pattern, the path or the glob]", nil
				}
			}
		}
	}
	if out.Len() == 0 {
		out.WriteString(m.noMatches(ctx, s, unsure))
	}
	return out.String(), context.Cause(ctx)
}
