package checks

import (
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// noMatcher follows a call of expect that ends there, or that names a matcher and does not call it.
var noMatcher = text.Pattern(`^((\.not)?\.to[A-Z]\w*)?\s*(;|\}|$|\n\s*\w)`)

// lacksMatchers reports whether a test in JavaScript checks only through expect, and never gives that a matcher.
func lacksMatchers(test string) bool {
	pieces := strings.Split(quotedText().ReplaceAllString(test, ""), "expect(")
	for i, piece := range pieces {
		isMethod := i < len(pieces)-1 && strings.HasSuffix(piece, ".")
		if isMethod || assertion().MatchString(piece) {
			return false
		}
		if rest, isClosed := afterArguments(piece); i > 0 && (!isClosed || !noMatcher().MatchString(rest)) {
			return false
		}
	}
	return len(pieces) > 1
}

// afterArguments returns what follows the parenthesis that closes a call. The source starts inside that call.
func afterArguments(source string) (rest string, isClosed bool) {
	depth := 1
	for i, mark := range source {
		switch mark {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return source[i+1:], true
		}
	}
	return "", false
}
