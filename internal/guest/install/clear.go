//go:build linux

package install

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
)

// ClearDir removes all that is in a directory, except for the kept paths and the directories above them.
func ClearDir(dir string, kept []string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		liesBelow := func(other string) bool { return strings.HasPrefix(other, file+"/") }
		switch {
		case slices.Contains(kept, file):
		case entry.IsDir() && slices.ContainsFunc(kept, liesBelow):
			err = errors.Join(err, ClearDir(file, kept))
		default:
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}
