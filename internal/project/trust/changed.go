package trust

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/host/env"
)

// updateChanged edits the sorted list of the files that delegates have changed. Nil only reads it.
func updateChanged(e env.Env, edit func([]string) []string) ([]string, error) {
	dir, err := e.StateDir("trust")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "changed-by-delegates")
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 })
	if edit == nil {
		return files, nil
	}
	files = slices.Compact(slices.Sorted(slices.Values(edit(files))))
	return files, atomicwriter.WriteFile(path, []byte(strings.Join(files, "\x00")), 0o600)
}

// MarkChanged notes files, by their real paths, that hold a delegate's work.
func MarkChanged(e env.Env, files []string) error {
	if len(files) == 0 {
		return nil
	}
	_, err := updateChanged(e, func(marked []string) []string { return append(marked, files...) })
	return err
}

// Changed returns those of a project's files that a delegate has changed since they were last cleared.
func Changed(e env.Env, files []string) ([]string, error) {
	if len(files) == 0 {
		return nil, nil
	}
	marked, err := updateChanged(e, nil)
	markOf := marksFor(files, marked)
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return markOf(file) == "" }), err
}

// marksFor returns a function that finds the marked path which counts for one of a project's files, or "".
// Trust reaches into a linked worktree, so a delegate's work that has come there from the main one must be known too.
func marksFor(files, marked []string) func(file string) string {
	isMarked := func(file string) bool {
		_, found := slices.BinarySearch(marked, file)
		return found
	}
	// The file nearest the top lies in no submodule.
	top := slices.MinFunc(files, func(a, b string) int { return len(filepath.Dir(a)) - len(filepath.Dir(b)) })
	linked, main := worktrees(filepath.Dir(top))
	return func(file string) string {
		inMain := main + strings.TrimPrefix(file, linked)
		switch {
		case isMarked(file):
			return file
		case isMarked(inMain) && haveSameContent(file, inMain):
			return inMain
		}
		return ""
	}
}

func haveSameContent(a, b string) bool {
	first, errFirst := os.ReadFile(a)
	second, errSecond := os.ReadFile(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// Clear records that the user has accepted a project's files as they are.
func Clear(e env.Env, files []string) error {
	if len(files) == 0 {
		return nil
	}
	_, err := updateChanged(e, func(marked []string) []string {
		markOf := marksFor(files, marked)
		accepted := map[string]bool{}
		for _, file := range files {
			accepted[markOf(file)] = true
		}
		return slices.DeleteFunc(marked, func(file string) bool { return accepted[file] })
	})
	return err
}
