//go:build linux

package install

import (
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// dropFileCapabilities takes them from every program of the image. No process can gain one in Paddock's containers,
// and Linux refuses to start a program at all whose capability the container does not have.
func dropFileCapabilities() {
	const attribute = "security.capability"
	// A program that keeps its capability fails later, with its own name.
	_ = filepath.WalkDir("/", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case slices.Contains([]string{"/proc", "/sys", "/dev"}, file):
			return fs.SkipDir
		case entry.Type().IsRegular():
			// To remove what is not there would copy the file into the new layer.
			if _, err := unix.Lgetxattr(file, attribute, nil); err == nil {
				_ = unix.Lremovexattr(file, attribute)
			}
		}
		return nil //nolint:nilerr // A directory that cannot be read is skipped.
	})
}
