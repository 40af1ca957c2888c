package fsinfo

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Changed returns when a file was last written or put in place.
func Changed(info fs.FileInfo) time.Time {
	if born := Born("", info); born.After(info.ModTime()) {
		return born
	}
	return info.ModTime()
}

// Born returns a time that tells a file from an earlier one of the same name.
func Born(_ string, info fs.FileInfo) time.Time {
	return time.Unix(0, info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}

// Inode returns a file's number on its file system, or 0 where there is none.
func Inode(fs.FileInfo) uint64 { return 0 }

// Device returns 0: Windows has no such number.
func Device(fs.FileInfo) uint64 { return 0 }

// OpenDir opens a directory.
func OpenDir(path string) (*os.File, error) { return os.Open(path) }
