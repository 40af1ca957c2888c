package text

import "strings"

// Nearest returns the candidate that takes the fewest single-character edits to become word,
// whatever the letter case, or "" if there are no candidates.
func Nearest(word string, candidates []string) string {
	best, least := "", -1
	for _, candidate := range candidates {
		if d := distance(strings.ToLower(Head(word, 200)), strings.ToLower(candidate)); least < 0 || d < least {
			best, least = candidate, d
		}
	}
	return best
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
