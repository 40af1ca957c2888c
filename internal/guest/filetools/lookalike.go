//go:build linux

package filetools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// lookAlike returns a path that exists, and differs from this missing one only in ways that cannot be seen, or "".
func lookAlike(path string) string {
	found := ""
	if filepath.IsAbs(path) {
		found = "/"
	}
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		if _, err := os.Lstat(filepath.Join(found, name)); err != nil {
			name = lookAlikeIn(filepath.Join(found, "."), name)
			if name == "" {
				return ""
			}
		}
		found = filepath.Join(found, name)
	}
	if found == filepath.Clean(path) {
		return ""
	}
	return found
}

// existingEnd returns the longest end of a missing path that the working directory has, or "".
// Small models put a directory such as src before a name that they were given.
func existingEnd(path string) string {
	rest := filepath.Clean(path)
	for {
		var isCut bool
		_, rest, isCut = strings.Cut(rest, "/")
		if !isCut {
			return ""
		}
		if _, err := os.Lstat(rest); err == nil && filepath.IsLocal(rest) {
			return rest
		}
	}
}

func lookAlikeIn(dir, name string) string {
	entries, _ := os.ReadDir(dir) // what cannot be listed has none
	wanted := normalizeName(name)
	for _, entry := range entries {
		if normalizeName(entry.Name()) == wanted {
			return entry.Name()
		}
	}
	return ""
}

// normalizeName composes accents, and makes every kind of space the plain one.
func normalizeName(name string) string {
	plain := func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}
	return strings.Map(plain, norm.NFC.String(name))
}

func describeLookAlike(similar string) string {
	return fmt.Sprintf("the real name is %s, with another kind of space or accent; write it in JSON as %+q", similar, similar)
}
