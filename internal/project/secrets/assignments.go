package secrets

import "strings"

// This file reads a key and its value, in any of the usual formats of settings, code and logs. It needs no whole file,
// since a command may print any part of one.

const (
	maxKey   = 100
	maxValue = 4096
)

// An assignment is a key and the place of its value.
type assignment struct {
	key        string
	start, end int
	// quoted is set if the value has delimiters, and so may have spaces.
	quoted bool
}

// assignmentAt reads the assignment whose key is text[keyStart:keyEnd], if that is one.
func assignmentAt(text string, keyStart, keyEnd int) (a assignment, found bool) {
	a.key = text[keyStart:keyEnd]
	at, isElement, found := skipSeparator(text, a.key, keyEnd)
	if !found {
		return a, false
	}
	// Python and C# have a sign in front of some strings, as in b"…".
	if isAt(text, at+1, quote) && strings.IndexByte("bru@", text[at]) >= 0 {
		at++
	}
	opened := skipQuote(text, at)
	switch {
	case isElement:
		a.start = at
		a.end = endOfQuoted(text, at, "</")
		a.quoted = true
	case opened > at:
		a.start = opened
		a.end = endOfQuoted(text, opened, text[at:opened])
		a.quoted = true
	default:
		a.start = at
	}
	for _, scheme := range []string{"Bearer ", "Basic ", "Token ", "bearer ", "basic ", "token "} {
		if strings.HasPrefix(text[a.start:], scheme) {
			a.start += len(scheme)
		}
	}
	if !a.quoted {
		a.end = endOfUnquoted(text, a.start, isAt(text, keyStart-1, quote))
	}
	return a, a.end > a.start && !a.isCurrentDirectory(text, keyStart)
}

// isCurrentDirectory tells the PWD that `env` prints from the password in a connection string, which has semicolons.
func (a assignment) isCurrentDirectory(text string, keyStart int) bool {
	if a.key != "PWD" || !strings.HasPrefix(text[a.start:], "/") {
		return false
	}
	before := text[:spanBack(text, keyStart, blank)]
	return !strings.HasSuffix(before, ";") && !strings.HasPrefix(text[a.end:], ";")
}

// skipQuote passes over a quotation mark, which has backslashes if the text is itself inside a string.
func skipQuote(text string, at int) int {
	after := at
	for after < len(text) && after < at+3 && text[after] == '\\' {
		after++
	}
	if isAt(text, after, quote) {
		return after + 1
	}
	return at
}

// skipSeparator returns where the value starts that follows a key. IsElement is set if it is the text of an XML element.
func skipSeparator(text, key string, keyEnd int) (at int, isElement, found bool) {
	at = skipQuote(text, keyEnd)
	isQuoted := at > keyEnd
	if isQuoted && strings.HasPrefix(text[at:], "]") {
		at++
	}
	at = span(text, at, blank)
	rest := text[at:]
	isFlag := strings.HasPrefix(key, "--")
	after := func(length int) int { return span(text, at+length, blank) }
	switch {
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
		return 0, false, false
	case strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, ":="):
		return after(2), false, true
	case strings.HasPrefix(rest, "="):
		return after(1), false, true
	case strings.HasPrefix(rest, ":"):
		// Grep prints "file:line:text", with no space.
		return after(1), false, isQuoted || after(1) > at+1 || skipQuote(text, at+1) > at+1
	case strings.HasPrefix(rest, ">"):
		return at + 1, true, at == keyEnd
	case strings.HasPrefix(rest, ","):
		// As in define('DB_PASSWORD', '…') and ["--password", "…"].
		return after(1), false, isQuoted && (isFlag || isVariableName(key)) && isAt(text, after(1), quote)
	}
	return at, false, isFlag && at > keyEnd && !strings.HasPrefix(rest, "-")
}

// endOfQuoted returns the start of the closing delimiter, or start if the line has none.
func endOfQuoted(text string, start int, delimiter string) int {
	for at := start; at < min(len(text), start+maxValue) && text[at] != '\n'; at++ {
		if strings.HasPrefix(text[at:], delimiter) {
			return at
		}
		if text[at] == '\\' {
			at++
		}
	}
	return start
}

// endOfUnquoted stops at a space, and at what follows a value in code, in a query or in a connection string.
// InString is set if the whole assignment is a string, as "KEY=value" in a list.
func endOfUnquoted(text string, start int, inString bool) int {
	at := start
	for ; at < min(len(text), start+maxValue); at++ {
		c := text[at]
		nextKey := span(text, at+1, keyChar)
		startsNextPair := (c == '&' || c == ',') && nextKey > at+1 && nextKey < len(text) && text[nextKey] == '='
		endsString := is(c, quote) && (inString || !isAt(text, at+1, alphanumeric))
		if c <= ' ' || c == ';' || c == '\\' || c == '<' || endsString || startsNextPair {
			break
		}
	}
	return start + len(strings.TrimRight(text[start:at], ",.:)]}"))
}

// isCode reports whether an unquoted value is an expression, as in `password = form.password1`.
func (a assignment) isCode(text string) bool {
	value := text[a.start:a.end]
	isInEnvFile := isVariableName(a.key) && text[a.start-1] == '='
	if a.quoted || isInEnvFile {
		return false
	}
	name := span(value, 0, alphanumeric|joiner)
	if name == len(value) {
		return !isRandom(value) && kindOf(value) != plainKey
	}
	return strings.IndexByte("([{.:?*&$@!-/", value[name]) >= 0 && !isRandom(value[:name]) &&
		(strings.ContainsAny(value, "([{") || classesIn(value[1:])&symbol == 0 && !isRandom(value))
}

// keyBefore returns the key whose value starts at a place, or "".
func keyBefore(text string, start int) string {
	before := text[max(start-2*maxKey, 0):start]
	separated := strings.TrimRight(before, " \t\"'`\\=:>")
	if !strings.ContainsAny(before[len(separated):], "=:") {
		return ""
	}
	return separated[spanBack(separated, len(separated), keyChar):]
}
