package fsinfo

import (
	"io/fs"
	"syscall"
	"time"
)

// Changed returns when a file's content, name or mode last changed. No program can set it back.
func Changed(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}

// Born returns a time that tells a file from an earlier one with the same inode number.
func Born(_ string, info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Birthtimespec.Unix())
}
