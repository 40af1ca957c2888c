//go:build unix

package fsinfo

import (
	"io/fs"
	"syscall"
)

// Inode returns a file's number on its file system, or 0 where there is none.
func Inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
