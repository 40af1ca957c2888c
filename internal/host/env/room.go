package env

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

const (
	reserveFile  = "reserve"
	reserveBytes = 256 << 10
	probeBytes   = 128 << 10
)

// Reserve sets a little room aside in the state directory, if there is some. Removing a session takes room before it frees any.
func (e Env) Reserve() {
	dir, err := e.StateDir()
	if err != nil {
		return
	}
	path := filepath.Join(dir, reserveFile)
	if info, err := os.Stat(path); err != nil || info.Size() < reserveBytes {
		_ = os.WriteFile(path, noise(reserveBytes), 0o600) // a part of it helps too
	}
}

// ReleaseReserve frees that room.
func (e Env) ReleaseReserve() {
	if dir, err := e.StateDir(); err == nil {
		_ = os.Remove(filepath.Join(dir, reserveFile))
	}
}

// StateFull reports whether the state directory takes a new file, but has no room for its content.
func (e Env) StateFull() bool {
	dir, err := e.StateDir()
	if err != nil {
		return false
	}
	probe, err := os.CreateTemp(dir, "probe-")
	if err != nil {
		return false
	}
	defer func() { _ = os.Remove(probe.Name()) }()
	_, err = probe.Write(noise(probeBytes))
	return errors.Join(err, probe.Close()) != nil
}

// noise takes its room on a file system that compresses, too.
func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.Read(data) // it never fails
	return data
}
