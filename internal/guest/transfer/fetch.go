//go:build linux

package transfer

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

const maxPeek = 4 << 10

// Fetch sends the content of files as an archive, with one member for each path, in order.
func Fetch(r wire.Fetch, out io.Writer) error {
	buffer := bufio.NewWriterSize(wire.Framer{W: out, Kind: wire.Data}, 128<<10)
	archive := tar.NewWriter(buffer)
	for _, file := range r.Paths {
		if err := pack(archive, string(r.Root+"/"+file)); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), buffer.Flush())
}

// pack adds one member. For what cannot be read just now it adds an empty one of type Removal.
func pack(archive *tar.Writer, path string) error {
	if target, err := os.Readlink(path); err == nil {
		return packContent(archive, strings.NewReader(target), int64(len(target)))
	}
	file, info, err := filetools.OpenRegular(path)
	if err != nil {
		return archive.WriteHeader(&tar.Header{Name: "member", Typeflag: wire.Removal})
	}
	defer file.Close()
	return packContent(archive, file, info.Size())
}

func packContent(archive *tar.Writer, content io.Reader, size int64) error {
	if err := archive.WriteHeader(&tar.Header{Name: "member", Typeflag: tar.TypeReg, Size: size}); err != nil {
		return err
	}
	return wire.CopyExactly(archive, content, size)
}

// Peek returns the start of a file.
func Peek(r wire.Peek) (string, error) {
	file, _, err := filetools.OpenRegular(string(r.Path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPeek))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", r.Path, err)
	}
	return string(content), nil
}
