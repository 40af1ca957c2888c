// Package text makes untrusted bytes fit for a model, a log or a terminal.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean returns s as valid UTF-8 without NUL, which some model endpoints reject.
func Clean(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return s
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Head returns the longest prefix of at most n bytes that ends on a character boundary.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 0; n > 0 && back < utf8.UTFMax-1 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// Tail returns the longest suffix of at most n bytes that starts on a character boundary.
func Tail(s string, n int) string {
	if len(s) <= n {
		return s
	}
	s = s[len(s)-n:]
	for skipped := 0; s != "" && skipped < utf8.UTFMax-1 && !utf8.RuneStart(s[0]); skipped++ {
		s = s[1:]
	}
	return s
}

// Clip keeps at most n bytes of s, and says how many it dropped.
func Clip(s string, n int) string {
	head := Head(s, n)
	if len(head) == len(s) {
		return s
	}
	return fmt.Sprintf("%s… [%d more bytes]", head, len(s)-len(head))
}

// Escaped spells out each byte that is not UTF-8, as \xe9.
func Escaped(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02x`, s[0])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Steers reports whether a character could steer a terminal or reorder what it shows. A line feed or a tab does not.
func Steers(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Printable spells out every character that Steers.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if Steers(r) {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line returns s as one printable line of about n bytes.
func Line(s string, n int) string {
	s = strings.Join(strings.Fields(s), " ")
	if head := Head(s, n); len(head) < len(s) {
		s = head + "…"
	}
	return Printable(s)
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Unfenced returns what is inside the Markdown code block that s is, or else s.
func Unfenced(s string) string {
	s = strings.TrimSpace(s)
	opening, rest, _ := strings.Cut(s, "\n")
	if strings.HasPrefix(opening, "```") && strings.HasSuffix(rest, "```") {
		return strings.TrimSpace(strings.TrimSuffix(rest, "```"))
	}
	return s
}

// Ends keeps about n bytes of s, from its start and its end, and says how many it dropped.
func Ends(s string, n int) string {
	const noteBytes = 32
	if len(s) <= n+noteBytes {
		return s
	}
	head := Head(s, n*2/3)
	tail := Tail(s, n/3)
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// shortestSecret keeps a placeholder such as "none", or a header such as "Accept: json",
// from blanking that word everywhere.
const shortestSecret = 8

// Redact blanks each of the secrets, which may start with "Bearer ".
func Redact(s string, secrets ...string) string {
	for _, secret := range secrets {
		secret = strings.TrimPrefix(secret, "Bearer ")
		if len(secret) >= shortestSecret {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	return s
}

var plainWord = Pattern(`^[\w@%+=:,./-]+$`)

// ShellWord returns a text as one word of a shell command.
func ShellWord(word string) string {
	if plainWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
