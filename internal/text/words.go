package text

import (
	"strings"
	"sync"
)

// Output is cut between words, so that a secret in it stays whole or goes whole. Half of one could not be masked.

// maxWord is the most that a cut gives up for that.
const maxWord = 256

// breaksAt reports whether a cut before s[at] splits neither a word, nor a key from its value.
func breaksAt(s string, at int) bool {
	if s[at-1] == '\n' || s[at] == '\n' {
		return true
	}
	if strings.IndexByte(" \t,;{}()", s[at-1]) < 0 {
		return false
	}
	before := strings.TrimRight(s[max(at-maxWord, 0):at], " \t")
	return !strings.HasSuffix(before, ":") && !strings.HasSuffix(before, "=") && s[at] != '=' && s[at] != ' '
}

// HeadWords is Head, without a word that the cut would split. A very long word is split all the same.
func HeadWords(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for end := n; end > max(n-maxWord, 0); end-- {
		if breaksAt(s, end) {
			return s[:end]
		}
	}
	return Head(s, n)
}

// TailWords is the same for Tail.
func TailWords(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for start := len(s) - n; start < min(len(s)-n+maxWord, len(s)); start++ {
		if breaksAt(s, start) {
			return s[start:]
		}
	}
	return Tail(s, n)
}

const maxTail = 16 << 10

// TailWriter keeps the end of a command's output.
type TailWriter struct {
	mu   sync.Mutex
	kept []byte
}

func (t *TailWriter) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(len(t.kept)-maxTail, 0):]
	return len(p), nil
}

func (t *TailWriter) String() string { return Clean(string(t.kept)) }
