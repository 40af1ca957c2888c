// Package trust records what the user has allowed a project's policy to widen,
// and which files a delegate has changed since, so that no image is built from those unseen.
package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/policy"
)

// record returns where the grant for one file is kept, and what it must hold: the format, the file's real
// path and its widenings, without their lines, so that an edit elsewhere in the file needs no new trust.
func record(e env.Env, widenings []policy.Widening) (path, content string, err error) {
	dir, err := e.StateDir("trust")
	content = fmt.Sprintf("format 1\n%q\n", widenings[0].File)
	for _, w := range widenings {
		content += w.Key + " = " + w.Value + "\n"
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(widenings[0].File)))
	return filepath.Join(dir, name), content, err
}

// Granted reports whether just these widenings of one file are trusted.
func Granted(e env.Env, widenings []policy.Widening) bool {
	path, want, err := record(e, widenings)
	got, _ := os.ReadFile(path)
	return err == nil && string(got) == want
}

// Grant trusts the widenings of one file, in place of any others of it.
func Grant(e env.Env, widenings []policy.Widening) error {
	path, content, err := record(e, widenings)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, []byte(content), 0o600)
}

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

// Changed returns those of the files that a delegate has changed since they were last cleared.
func Changed(e env.Env, files []string) ([]string, error) {
	if len(files) == 0 {
		return nil, nil
	}
	marked, err := updateChanged(e, nil)
	unmarked := func(file string) bool {
		_, found := slices.BinarySearch(marked, file)
		return !found
	}
	return slices.DeleteFunc(slices.Clone(files), unmarked), err
}

// Clear records that the user has accepted the files as they are.
func Clear(e env.Env, files []string) error {
	_, err := updateChanged(e, func(marked []string) []string {
		return slices.DeleteFunc(marked, func(file string) bool { return slices.Contains(files, file) })
	})
	return err
}
