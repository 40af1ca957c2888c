//go:build linux

package transfer

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/paddock/paddock/internal/wire"
)

// Unpack extracts the archive that follows a request.
func Unpack(r wire.Unpack, in io.Reader) error {
	return receive(in, r.Gzip, func(archive io.Reader) error { return extractAll(string(r.Root), archive) })
}

// receive gives use the archive that follows a request.
func receive(in io.Reader, compressed bool, use func(archive io.Reader) error) error {
	content, feed := io.Pipe()
	go func() {
		feed.CloseWithError(wire.ReceiveInput(feed, in))
		_, _ = io.Copy(io.Discard, in)
	}()
	defer content.Close()
	if !compressed {
		return use(bufio.NewReaderSize(content, 64<<10))
	}
	unzipped, err := gzip.NewReader(content)
	if err != nil {
		return err
	}
	return use(unzipped)
}

func extract(root string, header *tar.Header, content io.Reader) error {
	file := path.Join(root, header.Name)
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case wire.Removal:
		return removeFile(root, file)
	case wire.ReadOnlyDir:
		if info, err := os.Lstat(file); err != nil || !info.IsDir() {
			return nil //nolint:nilerr // It is hidden, or has gone.
		}
		return os.Chmod(file, 0o555)
	case tar.TypeDir:
		return errors.Join(os.MkdirAll(file, 0o755), os.Chmod(file, mode|0o700))
	}
	if err := errors.Join(makeDirs(root, path.Dir(header.Name)), os.RemoveAll(file)); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return os.Symlink(header.Linkname, file)
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	// Build tools go by the time.
	return errors.Join(err, out.Chmod(mode), out.Close(), os.Chtimes(file, header.ModTime, header.ModTime))
}

// removeFile also removes the directories below root that this leaves empty.
func removeFile(root, file string) error {
	if info, err := os.Lstat(file); err != nil || info.IsDir() {
		return nil //nolint:nilerr // The file is gone, as was asked.
	}
	err := os.Remove(file)
	for dir := path.Dir(file); dir != root; dir = path.Dir(dir) {
		if os.Remove(dir) != nil {
			break
		}
	}
	return err
}

// makeDirs makes a directory and its parents, in place of any file that stands there.
func makeDirs(root, dir string) error {
	if dir == "." || dir == "" {
		return nil
	}
	full := path.Join(root, dir)
	if info, err := os.Lstat(full); err == nil && info.IsDir() {
		return nil
	}
	return errors.Join(makeDirs(root, path.Dir(dir)), os.RemoveAll(full), os.Mkdir(full, 0o755))
}
