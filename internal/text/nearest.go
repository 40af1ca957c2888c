package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is spelled most like word, whatever the letter case, or "" if there is none.
func Nearest(word string, candidates []string) string {
	if len(candidates) == 0 {
		return ""
	}
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(strings.ToLower(Head(word, 200)), strings.ToLower(candidate))
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}
