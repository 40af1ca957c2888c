package secrets

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"

	"github.com/paddock/paddock/internal/text"
)

const (
	shortestToken = 20
	maxToken      = 8 << 10
)

// A tokenRule is the form of one provider's token, as Gitleaks describes it.
type tokenRule struct {
	ID, Regex, Path string
	// Keywords are in lower case. Every token has one of them.
	Keywords []string
	// Entropy is the least that a real token has, in bits for each character.
	Entropy float64
}

// ownRules are for the keys of model providers and of webhooks, whose forms change too often for a strict pattern.
var ownRules = []tokenRule{{
	ID:       "api-key",
	Regex:    `(?:^|[^\w-])((?:sk-|xai-|gsk_|whsec_|GOCSPX-|sb_secret_)[\w-]*[A-Za-z0-9]{16}[\w-]*)`,
	Keywords: []string{"sk-", "xai-", "gsk_", "whsec_", "gocspx-", "sb_secret_"},
	Entropy:  3.5,
}}

// keywordChanges replaces the keywords that most texts have, or with "" drops them.
var keywordChanges = map[string]string{"ey": "eyj", "eaaa": "", "sourcegraph": "", "curl": "", "-----begin": ""}

// tokenClues returns a clue for each rule that knows a token by its own form. The other rules go by a key in front
// of it, which checkAssignment does for all keys.
func tokenClues() (clues []clue) {
	var library struct{ Rules []tokenRule }
	_ = toml.Unmarshal([]byte(gitleaks.DefaultConfig), &library) // a test shows that this reads them
	for _, rule := range slices.Concat(library.Rules, ownRules) {
		goesByKey := strings.Contains(rule.Regex, `[\w.-]{0,50}?`)
		if goesByKey || rule.Path != "" {
			continue
		}
		pattern := text.Pattern(rule.Regex)
		check := func(s *search, at int) int { return s.checkToken(rule, pattern, at) }
		for _, keyword := range rule.Keywords {
			if changed, isChanged := keywordChanges[keyword]; isChanged {
				keyword = changed
			}
			if len(keyword) >= 3 {
				clues = append(clues, clue{keyword, check})
			}
		}
	}
	return clues
}

// checkToken runs a rule on the word in which its keyword stands.
func (s *search) checkToken(rule tokenRule, pattern func() *regexp.Regexp, at int) (next int) {
	start := spanBack(s.text, at, tokenChar)
	end := span(s.text, at, tokenChar)
	word := strings.TrimRight(s.text[start:end], ".")
	if len(word) < shortestToken || len(word) > maxToken || classesIn(word)&(digit|upper) == 0 {
		return end
	}
	for _, match := range pattern().FindAllStringSubmatchIndex(word, -1) {
		from := match[0]
		to := match[1]
		// A first group that is long is the token, without what must stand around it.
		if len(match) > 2 && match[3]-match[2] >= shortestToken {
			from = match[2]
			to = match[3]
		}
		token := word[from:to]
		// Any few letters turn up in enough base64.
		insideBase64 := span(word, 0, base64Char) == len(word) && len(token) < len(word) && !strings.Contains(word[:from], "=")
		if !insideBase64 && entropy(token) >= rule.Entropy && !isPlaceholder(token) {
			// A pattern may know a token only at one length.
			s.add(start+from, span(s.text, start+to, alphanumeric), rule.ID, true)
		}
	}
	return end
}

// entropy returns Shannon's measure of a text, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
