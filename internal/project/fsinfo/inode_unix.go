//go:build unix

package fsinfo

import (
	"io/fs"
	"os"
	"syscall"
)

// Inode returns a file's number on its file system, or 0 where there is none.
func Inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// OpenDir opens a directory. It does not block on a FIFO that somebody put in its place.
func OpenDir(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}
