package fsinfo

import (
	"os"
	"path/filepath"
	"slices"
	"unicode"
)

// IgnoresCase reports whether a directory's file system opens a name in any letter case. It tries names
// that are there. Only a directory without one gets a file of its own for a moment.
func IgnoresCase(dir string) bool {
	var names []string
	if opened, err := os.Open(dir); err == nil {
		names, _ = opened.Readdirnames(-1)
		_ = opened.Close()
	}
	const enough = 4
	tried := 0
	for _, name := range names {
		if len(otherSpellings(name)) == 0 || !Exists(filepath.Join(dir, name)) {
			continue
		}
		if HasOtherCase(filepath.Join(dir, name)) {
			return true
		}
		tried++
		if tried == enough {
			break
		}
	}
	if tried > 0 {
		return false
	}
	probe, err := os.CreateTemp(dir, ".paddock-case-")
	if err != nil {
		return dir != filepath.Dir(dir) && IgnoresCase(filepath.Dir(dir))
	}
	_ = probe.Close()
	defer func() { _ = os.Remove(probe.Name()) }()
	return HasOtherCase(probe.Name())
}

// HasOtherCase reports whether a file also opens under a spelling that its directory does not list.
// It does not compare inodes, since some file systems give each spelling its own.
func HasOtherCase(path string) bool {
	dir, name := filepath.Split(path)
	for _, other := range otherSpellings(name) {
		if Exists(filepath.Join(dir, other)) {
			entries, _ := os.ReadDir(dir)
			listed := func(name string) bool {
				return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
			}
			return Exists(path) && (!listed(name) || !listed(other))
		}
	}
	return false
}

// otherSpellings changes only ASCII letters, which every such file system treats alike: the last, and then all.
// One is not enough, since for a moment the kernel may remember a spelling of a file that has been replaced.
func otherSpellings(name string) (spellings []string) {
	swapped := []byte(name)
	for i, c := range slices.Backward(swapped) {
		if c > unicode.MaxASCII || !unicode.IsLetter(rune(c)) {
			continue
		}
		swapped[i] = c ^ ('a' - 'A')
		if spellings == nil {
			spellings = []string{string(swapped)}
		}
	}
	if spellings == nil {
		return nil
	}
	return append(spellings, string(swapped))
}
