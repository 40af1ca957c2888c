//go:build linux

package install

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// ClearSources removes the copy of the project that setup had, except for the kept paths,
// and has its former place lead to the project itself.
func ClearSources(kept []string) error {
	// The engine makes a container's working directory anew.
	err := errors.Join(clearDir(wire.InstalledDir, kept), os.RemoveAll(wire.SetupDir))
	return errors.Join(err, os.Symlink(wire.ProjectLink, wire.SetupDir))
}

// clearDir removes all that is in a directory, except for the kept paths and the directories above them.
func clearDir(dir string, kept []string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		liesBelow := func(other string) bool { return strings.HasPrefix(other, file+"/") }
		switch {
		case slices.Contains(kept, file):
		case entry.IsDir() && slices.ContainsFunc(kept, liesBelow):
			err = errors.Join(err, clearDir(file, kept))
		default:
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}
