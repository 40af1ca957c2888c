//go:build linux

// Package filetools is the tools with which a model reads, searches, writes and edits files. They need nothing of the image,
// and their results and errors are worded for a model.
package filetools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	maxLines     = 2000
	maxLineBytes = 2000
	maxEntries   = 500
	sniffBytes   = 8000
	// PageBytes bounds a tool's result. It leaves room for the lines that say how to go on.
	PageBytes = wire.MaxText - 768
)

// A page collects lines until it is full.
type page struct {
	strings.Builder
	room int // lines left
}

func (p *page) add(parts ...string) bool {
	size := 1
	for _, part := range parts {
		size += len(part)
	}
	if p.room == 0 || p.Len()+size > PageBytes {
		return false
	}
	p.room--
	for _, part := range parts {
		p.WriteString(part)
	}
	p.WriteByte('\n')
	return true
}

// OpenRegular opens a file, but never a device or a FIFO, which could block or have no end.
func OpenRegular(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, explain(path, err)
	case info.IsDir():
		return nil, nil, fmt.Errorf("%s is a directory; add the name of a file to the path", path)
	case !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("%s is a device, socket or FIFO, not a file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, info, explain(path, err)
}

// explain words a file error for the model.
func explain(path string, err error) error {
	var failure *fs.PathError
	if !errors.As(err, &failure) {
		return err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, failure.Err)
	}
	if target, linkErr := os.Readlink(path); linkErr == nil {
		return fmt.Errorf("%s links to %s, which is not in the sandbox: only the working directory is", path, target)
	}
	if similar := lookAlike(path); similar != "" {
		return fmt.Errorf("%s: %w; %s", path, failure.Err, describeLookAlike(similar))
	}
	if end := existingEnd(path); end != "" {
		return fmt.Errorf("%s: %w; did you mean the path %q?", path, failure.Err, end)
	}
	return fmt.Errorf("%s: %w", path, failure.Err)
}

// looksBinary reports whether there is a NUL near the start of a file.
func looksBinary(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), sniffBytes)], 0) >= 0
}

// Read returns a page of a text file, with line numbers. Root is the working directory.
func Read(ctx context.Context, root string, r wire.Read) (string, error) {
	written := r.Path
	r.Path = Meant(root, written)
	page, err := readPage(ctx, r)
	if err != nil || r.Path == written {
		return page, err
	}
	return fmt.Sprintf("%s\n[That file's path is %s]", strings.TrimSuffix(page, "\n"), text.Line(r.Path, 200)), nil
}

func readPage(ctx context.Context, r wire.Read) (string, error) {
	file, info, err := OpenRegular(r.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, 32<<10)
	if start, _ := reader.Peek(1); len(start) > 0 && start[0] >= 0xEF { // as each byte order mark starts
		reader = bufio.NewReaderSize(transform.NewReader(reader, unicode.BOMOverride(transform.Nop)), 32<<10)
	}
	if start, _ := reader.Peek(sniffBytes); looksBinary(start) {
		return "", fmt.Errorf("%s is a binary file of %d bytes, or UTF-16 with no byte order mark", r.Path, info.Size())
	}
	out := page{room: min(cmp.Or(r.Limit, maxLines), maxLines)}
	out.Grow(int(min(info.Size()*5/4, PageBytes)))
	note := ""
	for number := 1; ; number++ {
		line, err := nextLine(ctx, reader)
		if !utf8.ValidString(line) {
			note = notUTF8Note + "\n"
		}
		switch {
		case errors.Is(err, io.EOF) && number == 1:
			return "(empty file)", nil
		case errors.Is(err, io.EOF) && number <= r.Offset:
			return "", fmt.Errorf("offset %d is past the end: %s has %s", r.Offset, r.Path, text.Count(number-1, "line"))
		case errors.Is(err, io.EOF):
			return out.String() + note, nil
		case err != nil:
			return "", explain(r.Path, err)
		case number >= r.Offset && !out.add(strconv.Itoa(number), "\t", text.Clean(line)):
			return fmt.Sprintf("%s[more follows; continue with offset=%d]", out.String()+note, number), nil
		}
	}
}

// nextLine returns the start of the next line, however long that is, without its line ending.
func nextLine(ctx context.Context, r *bufio.Reader) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	part, more, err := r.ReadLine()
	if err != nil || len(part) <= maxLineBytes {
		return string(part), err
	}
	line := text.HeadWords(string(part), maxLineBytes)
	size := len(part)
	for more && ctx.Err() == nil {
		part, more, _ = r.ReadLine()
		size += len(part)
	}
	return fmt.Sprintf("%s… [%d more bytes in this line]", line, size-len(line)), context.Cause(ctx)
}

// List returns a directory's entries.
func List(path string) (string, error) {
	path = cmp.Or(path, ".")
	entries, err := os.ReadDir(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return "", fmt.Errorf("%s is not a directory; use read_file", path)
	}
	if err != nil {
		return "", explain(path, err)
	}
	// Directories come first, so that a cut list still shows the way down.
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int {
		return cmp.Compare(b.Type()&fs.ModeDir, a.Type()&fs.ModeDir)
	})
	out := page{room: maxEntries}
	for i, entry := range entries {
		suffix := ""
		if entry.IsDir() {
			suffix = "/"
		} else if entry.Type()&fs.ModeSymlink != 0 {
			target, _ := os.Readlink(filepath.Join(path, entry.Name()))
			suffix = " -> " + shown(target)
		}
		if !out.add(shown(entry.Name()), suffix) {
			return fmt.Sprintf("%s[%d more entries; use find_files with a pattern]", out.String(), len(entries)-i), nil
		}
	}
	return cmp.Or(out.String(), "(empty directory)"), nil
}

// shown quotes a name that would not survive as a line of text.
func shown(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '\uFFFD' }) {
		return strconv.Quote(name)
	}
	return name
}
