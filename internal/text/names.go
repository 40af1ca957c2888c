package text

import (
	"path"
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

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Folded returns a name without what differs between snake_case, kebab-case and camelCase.
func Folded(name string) string { return separators.Replace(strings.ToLower(name)) }

var sourceExtensions = strings.Fields(`.c .cc .cjs .cpp .cs .css .cts .dart .ex .exs .go .h .hpp .html .java .js
	.jsx .kt .lua .md .mjs .mts .php .pl .ps1 .py .pyi .rb .rs .scala .sh .sql .svelte .swift .ts .tsx .vue`)

// IsSource reports whether a file's name is that of source code.
func IsSource(name string) bool {
	return slices.Contains(sourceExtensions, strings.ToLower(path.Ext(name)))
}
