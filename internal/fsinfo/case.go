package fsinfo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// IgnoresCase reports whether a directory's file system opens a name in any letter case. It tries a name
// that is there. Only a directory without one gets a file of its own for a moment.
func IgnoresCase(dir string) bool {
	var names []string
	if opened, err := os.Open(dir); err == nil {
		names, _ = opened.Readdirnames(-1)
		_ = opened.Close()
	}
	for _, name := range names {
		other := swapCase(name)
		if other != name && Exists(filepath.Join(dir, name)) {
			return !slices.Contains(names, other) && Exists(filepath.Join(dir, other))
		}
	}
	probe, err := os.CreateTemp(dir, ".paddock-case-")
	if err != nil {
		return dir != filepath.Dir(dir) && IgnoresCase(filepath.Dir(dir))
	}
	_ = probe.Close()
	defer func() { _ = os.Remove(probe.Name()) }()
	return HasOtherCase(probe.Name())
}

// HasOtherCase reports whether a file also opens with its name in the other letter case.
func HasOtherCase(path string) bool {
	other := filepath.Join(filepath.Dir(path), swapCase(filepath.Base(path)))
	own, errOwn := os.Lstat(path)
	alias, errAlias := os.Lstat(other)
	return other != path && errOwn == nil && errAlias == nil && os.SameFile(own, alias)
}

// swapCase changes only ASCII letters, which every such file system treats alike.
func swapCase(name string) string {
	var swapped strings.Builder
	for _, c := range []byte(name) {
		if c <= unicode.MaxASCII && unicode.IsLetter(rune(c)) {
			c ^= 'a' - 'A'
		}
		swapped.WriteByte(c)
	}
	return swapped.String()
}
