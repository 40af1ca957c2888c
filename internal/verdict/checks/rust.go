package checks

import (
	"strings"

	"github.com/paddock/paddock/internal/text"
)

var rustTestItem = text.Pattern(`^#\[(cfg\((all\()?test\b|(\w+::)?test\b)`)

func isRust(file string) bool { return strings.HasSuffix(file, ".rs") }

// SplitRust takes a source file apart into its code and its tests: the items at the left margin that are marked as such.
func SplitRust(source string) (code, tests string) {
	var codeLines, testLines strings.Builder
	inTest := false
	for line := range strings.Lines(source) {
		inTest = inTest || rustTestItem().MatchString(line)
		if !inTest {
			codeLines.WriteString(line)
			continue
		}
		testLines.WriteString(line)
		trimmed := strings.TrimSpace(line)
		atMargin := indentOf(line) == 0
		if atMargin && (strings.HasSuffix(trimmed, "}") || strings.HasSuffix(trimmed, ";")) {
			inTest = false
		}
	}
	return codeLines.String(), testLines.String()
}

// JoinRust returns the code of one version of a file, with the tests of another.
func JoinRust(codeFrom, testsFrom string) string {
	code, _ := SplitRust(codeFrom)
	_, tests := SplitRust(testsFrom)
	return strings.TrimRight(code, "\r\n") + "\n\n" + tests
}
