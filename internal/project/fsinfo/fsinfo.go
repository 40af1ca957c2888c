// Package fsinfo answers the questions about files that package os cannot answer on every system.
package fsinfo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

// Contains reports whether path is dir or lies below it. It compares the files themselves,
// so neither letter case nor a symlink in dir can mislead it.
func Contains(dir, path string) bool {
	want, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
		path = filepath.Dir(path)
	}
}

// Open opens a regular file. It does not block on a FIFO that somebody put in its place.
func Open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !IsFile(info.Mode()) {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", path), file.Close())
	}
	return file, nil
}

// ReadFile returns the content of a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	}
	_, err = content.ReadFrom(io.LimitReader(file, limit+1))
	if int64(content.Len()) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, limit)
	}
	return content.Bytes(), err
}

// ReadText is ReadFile for a file that a person has saved, in whichever editor.
func ReadText(path string, limit int64) (string, error) {
	content, err := ReadFile(path, limit)
	if err != nil {
		return "", err
	}
	decoded, err := text.Decode(content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return decoded, nil
}

// Exists reports whether anything, even a broken symlink, stands at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// TreeSize adds up the regular files at and below a path, as far as they can be reached.
func TreeSize(path string) (total int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
