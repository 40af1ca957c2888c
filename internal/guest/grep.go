//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"regexp/syntax"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	maxMatches    = 200
	maxMatchBytes = 300
	// A line longer than the buffer is searched in pieces.
	grepBuffer = 256 << 10
	grepBatch  = 128
)

type matcher struct {
	pattern *regexp.Regexp
	// literal is in every match. Looking for it is far cheaper than running the pattern.
	literal []byte
}

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2; put a backslash before a literal bracket)", err)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &matcher{pattern: compiled, literal: []byte(requiredLiteral(tree))}, nil
}

func requiredLiteral(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// U+FFFD in a pattern also matches bytes that are not UTF-8.
		if literal := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !bytes.Contains([]byte(literal), []byte("\uFFFD")) {
			return literal
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, part := range tree.Sub {
			if literal := requiredLiteral(part); len(literal) > len(longest) {
				longest = literal
			}
		}
	default:
	}
	return longest
}

// scan appends "NUMBER:line" for each matching line of chunk, whose first line has the given number.
func (m *matcher) scan(hits []string, chunk []byte, number int) []string {
	for counted, at := 0, 0; at < len(chunk) && len(hits) <= maxMatches; {
		i := bytes.Index(chunk[at:], m.literal)
		if i < 0 {
			break
		}
		start := at + bytes.LastIndexByte(chunk[at:at+i], '\n') + 1
		line, _, _ := bytes.Cut(chunk[start:], []byte("\n"))
		at = start + len(line) + 1
		line = bytes.TrimSuffix(line, []byte("\r"))
		if m.pattern.Match(line) {
			number += bytes.Count(chunk[counted:start], []byte("\n"))
			counted = start
			hits = append(hits, strconv.Itoa(number)+":"+m.excerpt(line))
		}
	}
	return hits
}

// excerpt keeps the part of a long line that holds the match.
func (m *matcher) excerpt(line []byte) string {
	prefix := ""
	if len(line) > maxMatchBytes {
		if from := m.pattern.FindIndex(line)[0] - maxMatchBytes/3; from > 0 {
			prefix, line = "…", line[from:]
		}
	}
	return prefix + text.Clean(text.Clip(string(line), maxMatchBytes))
}

func (m *matcher) file(ctx context.Context, path string, buffer []byte) (hits []string) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	for number, carried := 1, 0; ctx.Err() == nil && len(hits) <= maxMatches; {
		n, err := io.ReadFull(file, buffer[carried:])
		chunk := buffer[:carried+n]
		if bytes.IndexByte(chunk[:min(len(chunk), sniffBytes)], 0) >= 0 {
			break
		}
		if number == 1 {
			chunk = bytes.TrimPrefix(chunk, []byte("\uFEFF"))
		}
		if err != nil {
			return m.scan(hits, chunk, number)
		}
		whole := cmp.Or(bytes.LastIndexByte(chunk, '\n')+1, len(chunk))
		hits = m.scan(hits, chunk[:whole], number)
		number += bytes.Count(chunk[:whole], []byte("\n"))
		carried = copy(buffer, chunk[whole:])
	}
	return hits
}

// files searches paths with one worker for each buffer.
func (m *matcher) files(ctx context.Context, paths []string, buffers [][]byte) [][]string {
	hits := make([][]string, len(paths))
	var next atomic.Int64
	var workers sync.WaitGroup
	for _, buffer := range buffers {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(paths); i = int(next.Add(1)) - 1 {
				hits[i] = m.file(ctx, paths[i], buffer)
			}
		})
	}
	workers.Wait()
	return hits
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
	buffers := make([][]byte, min(runtime.GOMAXPROCS(0), maxProcs))
	for i := range buffers {
		buffers[i] = make([]byte, grepBuffer)
	}
	out := page{room: maxMatches}
	var batch []string
	flush := func() bool {
		for i, hits := range m.files(ctx, batch, buffers) {
			for _, hit := range hits {
				if !out.add(shown(s.relative(batch[i])), ":", hit) {
					return false
				}
			}
		}
		batch = batch[:0]
		return true
	}
	const more = "[more lines match; narrow the pattern, the path or the glob]"
	for path, regular := range s.files(ctx) {
		if regular {
			batch = append(batch, path)
		}
		if len(batch) == grepBatch && !flush() {
			return out.String() + more, nil
		}
	}
	if !flush() {
		return out.String() + more, nil
	}
	return cmp.Or(out.String(), "(no matches)"), context.Cause(ctx)
}
