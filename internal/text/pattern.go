package text

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression at its first use.
// Large ones, compiled in advance, would slow every start of the program.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
