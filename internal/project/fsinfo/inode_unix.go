//go:build unix

package fsinfo

import (
	"io/fs"
	"os"
	"syscall"
)

// Inode returns a file's number on its file system, or 0 where there is none.
func Inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// Device returns the number of the device that holds a file, or 0 on a system that has none.
func Device(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Dev) //nolint:unconvert // macOS has another type.
}

// OpenDir opens a directory. It does not block on a FIFO that somebody put in its place.
func OpenDir(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}
