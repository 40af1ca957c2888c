//go:build linux

package setup

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/wire"
)

// withTemporaryFiles has the files in place while run runs.
func withTemporaryFiles(files []wire.TemporaryFile, run func() error) error {
	if len(files) == 0 {
		return run()
	}
	f := files[0]
	if !filepath.IsAbs(f.Path) {
		f.Path = filepath.Join(cmp.Or(os.Getenv("HOME"), "/root"), f.Path)
	}
	rest := func() error { return withTemporaryFiles(files[1:], run) }
	before, err := os.ReadFile(f.Path)
	existed := err == nil
	if !existed && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if existed && !f.Merge {
		return rest()
	}
	made := missingParents(f.Path)
	if err := filetools.WriteWithParents(f.Path, f.Content+string(before)); err != nil {
		return err
	}
	errRun := rest()
	errRemove := removeTemporary(f, existed)
	for _, dir := range made {
		_ = os.Remove(dir) // fails if the command has put something there
	}
	return errors.Join(errRun, errRemove)
}

// missingParents lists the directories above a path that do not exist, the deepest first.
func missingParents(path string) (dirs []string) {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err != nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// removeTemporary keeps what the command itself has written to the file.
func removeTemporary(f wire.TemporaryFile, existed bool) error {
	content, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	rest, isIntact := strings.CutPrefix(string(content), f.Content)
	if !isIntact && f.Merge {
		// A tool such as `npm config set` writes the whole file anew.
		ours := slices.Collect(strings.Lines(f.Content))
		isOurs := func(line string) bool { return slices.Contains(ours, line) }
		rest = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(rest)), isOurs), "")
	}
	if rest == "" && !existed {
		return os.Remove(f.Path)
	}
	return os.WriteFile(f.Path, []byte(rest), 0o644)
}
