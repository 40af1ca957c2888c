//go:build unix

package mirror

import "golang.org/x/sys/unix"

// unchanged reports whether a directory and its files are certainly as they were. It lists nothing, and makes one system
// call for each file, which is most of what a later start costs in a large project.
func unchanged(dir string, sent folder) bool {
	opened, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(opened) //nolint:errcheck // It was only read.
	var now unix.Stat_t
	if unix.Fstat(opened, &now) != nil || now.Ino != sent.Inode || now.Ctim.Nano() != sent.Changed {
		return false
	}
	for e := range sent.Entries.all {
		if e.mode.IsDir() {
			continue
		}
		if unix.Fstatat(opened, e.name, &now, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return false
		}
		if e.facts != (facts{size: now.Size, modified: now.Mtim.Nano(), changed: now.Ctim.Nano(), inode: now.Ino}) {
			return false
		}
	}
	return true
}
