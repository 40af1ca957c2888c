//go:build linux

package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/wire"
)

const (
	maxLeaks  = 5
	leakChunk = 1 << 20
)

// changeTime is in nanoseconds. Unlike the time of modification, no installer can set it.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }

// findLeaks returns the first few files that have changed since a time, and have a secret in their name, target or content.
func findLeaks(root string, since int64, secrets []wire.Secret) ([]wire.Leak, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	finder := newSecretFinder(secrets)
	var leaks []wire.Leak
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{"/proc", "/sys", "/dev"}, path) {
			return fs.SkipDir
		}
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil || changeTime(info) < since {
			return err
		}
		name, err := finder.inFile(path, info.Mode())
		if name != "" {
			leaks = append(leaks, wire.Leak{Path: path, Secret: name})
		}
		if len(leaks) == maxLeaks {
			return fs.SkipAll
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("search the image for secrets: %w", err)
	}
	return leaks, nil
}

// A secretFinder's methods return the name of a secret that they find, or "".
type secretFinder struct {
	secrets []wire.Secret
	// overlap is how much of a chunk is searched again with the next.
	overlap int
	buffer  []byte
}

func newSecretFinder(secrets []wire.Secret) *secretFinder {
	f := &secretFinder{secrets: secrets}
	for _, secret := range secrets {
		for _, form := range secret.Forms {
			f.overlap = max(f.overlap, len(form))
		}
	}
	f.buffer = make([]byte, f.overlap+leakChunk)
	return f
}

func (f *secretFinder) in(data []byte) string {
	for _, secret := range f.secrets {
		for _, form := range secret.Forms {
			if bytes.Contains(data, []byte(form)) {
				return secret.Name
			}
		}
	}
	return ""
}

func (f *secretFinder) inFile(path string, mode fs.FileMode) (string, error) {
	if name := f.in([]byte(path)); name != "" {
		return name, nil
	}
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return f.in([]byte(target)), err
	}
	if !mode.IsRegular() {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	kept := 0
	for {
		n, err := io.ReadFull(file, f.buffer[kept:])
		name := f.in(f.buffer[:kept+n])
		if name != "" || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return name, nil
		}
		if err != nil {
			return "", err
		}
		kept = copy(f.buffer, f.buffer[leakChunk:])
	}
}
