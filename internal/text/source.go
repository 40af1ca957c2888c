package text

import (
	"path"
	"slices"
	"strings"
)

var sourceExtensions = strings.Fields(`.c .cc .cjs .cpp .cs .css .cts .dart .ex .exs .go .h .hpp .html .java .js
	.jsx .kt .lua .md .mjs .mts .php .pl .ps1 .py .pyi .rb .rs .scala .sh .sql .svelte .swift .ts .tsx .vue`)

// IsSource reports whether a file's name is that of source code.
func IsSource(name string) bool {
	return slices.Contains(sourceExtensions, strings.ToLower(path.Ext(name)))
}
