package text

import "strings"

var plainWord = Pattern(`^[\w@%+=:,./-]+$`)

// ShellWord returns a text as one word of a shell command.
func ShellWord(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
