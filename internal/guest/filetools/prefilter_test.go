//go:build linux

package filetools

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestShortCutsFindWhatThePatternDoes(t *testing.T) {
	atoms := rapid.SampledFrom(strings.Fields(`a b K ab abab é . \w \W \s \d [^a] [a-k] \pL ^ $ \b \B \z (?i)k (?i) (?i:AB) (?i:aSb) (?i:É) \* (a|b) (ab|é) | * + ? {2} (a*)`))
	letters := rapid.SampledFrom([]string{"a", "b", "ab", "AB", "*", "s", "ſ", "É", "k", "K", "\u212A", "é", "1", " ", "\n", "\r\n", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			pattern, content := strings.Join(rapid.SliceOfN(atoms, 1, 5).Draw(t, "pattern"), ""), strings.Join(rapid.SliceOfN(letters, 0, 40).Draw(t, "text"), "")
			m, err := newMatcher(pattern)
			if err != nil {
				continue
			}
			var want []string
			number := 0
			for line := range strings.Lines(content) {
				number++
				if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); regexp.MustCompile(pattern).MatchString(line) {
					want = append(want, strconv.Itoa(number)+":"+m.excerpt([]byte(line)))
				}
			}
			Equal(t, m.forWorker().scan(nil, []byte(content), 1), want)
		}
	})
}
