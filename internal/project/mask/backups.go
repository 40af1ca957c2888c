package mask

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

var (
	// backupWords end the name of a copy, after a dot, a dash, an underscore or a space.
	backupWords = []string{
		"bak", "backup", "bk", "bkp", "old", "orig", "original", "prev", "save", "saved", "copy", "tmp", "temp",
		"new", "rej",
	}
	// swapName is a file in which Vim or Kate keeps an edit.
	swapName = text.Pattern(`^\.(.+)\.(?:sw[a-p]|un~|kate-swp)$`)
)

// original returns the name of the file that a name, in lower case, is a backup or a copy of, or "".
// It takes off one mark, and the result may have another.
// Every name in a tree comes here, so it is mostly plain comparisons.
func original(name string) string {
	switch {
	case len(name) < 2:
		return ""
	case name[0] == '.' && swapName().MatchString(name):
		return swapName().FindStringSubmatch(name)[1]
	case strings.HasPrefix(name, ".#"):
		return name[2:]
	case name[0] == '#' && name[len(name)-1] == '#':
		return name[1 : len(name)-1]
	case name[len(name)-1] == '~':
		return strings.TrimRight(name, "~")
	case strings.HasPrefix(name, "copy of "):
		return strings.TrimPrefix(name, "copy of ")
	}
	if unmarked := withoutLastMark(name); unmarked != "" {
		return unmarked
	}
	// File managers put their mark before the extension: "secrets copy.yml".
	// Numbered files such as data-2.csv are no copies.
	extension := path.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	unmarked := withoutLastMark(stem)
	if unmarked == "" || strings.Trim(stem[len(unmarked):], "0123456789.-_") == "" {
		return ""
	}
	return unmarked + extension
}

// withoutLastMark takes a word such as "bak" or a number off the end of a name, or returns "".
func withoutLastMark(name string) string {
	const separators = ".-_ "
	at := strings.LastIndexAny(name, separators)
	if at <= 0 {
		return ""
	}
	word := strings.TrimRight(strings.Trim(name[at+1:], "()~"), "0123456789")
	if word != "" && !slices.Contains(backupWords, word) {
		return ""
	}
	return strings.TrimRight(name[:at], separators)
}

// anyOriginal reports whether matches accepts a name, in lower case, or one that it is a backup of.
func anyOriginal(name string, matches func(name string) bool) bool {
	for name != "" {
		if matches(name) {
			return true
		}
		earlier := original(name)
		// Vim adds no second dot to a name that has one.
		if earlier != "" && name[0] == '.' && earlier[0] != '.' && matches("."+earlier) {
			return true
		}
		name = earlier
	}
	return false
}
