package fsinfo

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Changed returns when a file's content, name or mode last changed. No program can set it back.
func Changed(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

// Born returns a time that tells a file from an earlier one with the same inode number.
func Born(path string, info fs.FileInfo) time.Time {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return Changed(info)
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
