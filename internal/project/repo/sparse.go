package repo

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

// keepOutOfCheckouts makes a sparse checkout of a work tree that is none. A checkout of another commit would else write
// stubs to the hidden paths, which git then takes for local changes that stop every later checkout.
func (h *hider) keepOutOfCheckouts(r Repo, index *Index, skipped map[string]bool) {
	const patternsFile = "info/sparse-checkout"
	isSparse := fsinfo.Exists(filepath.Join(r.GitDir, patternsFile))
	// A sparse checkout would remove or reset a file that the user has told git to leave alone.
	isLeftAlone := func(e entry) bool { return e.furtherFlags&skipWorktreeFlag != 0 && !skipped[e.path] }
	if len(skipped) == 0 || isSparse || slices.ContainsFunc(index.entries, isLeftAlone) {
		return
	}
	// Git tries each pattern on each file, so one stands for a whole directory where it can.
	isShown := func(e entry) bool { return !skipped[e.path] }
	hidesAll := map[string]bool{}
	leftOut := map[string]bool{}
	for file := range skipped {
		highest := file
		for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if _, isKnown := hidesAll[dir]; !isKnown {
				hidesAll[dir] = h.Picks(dir+"/any") && !slices.ContainsFunc(index.below(dir), isShown)
			}
			if hidesAll[dir] {
				highest = dir
			}
		}
		leftOut[highest] = true
	}
	patterns := "/*\n"
	for _, file := range slices.Sorted(maps.Keys(leftOut)) {
		patterns += "!/" + patternEscapes.Replace(file) + "\n"
	}
	h.view.Files[r.inCommonDir(patternsFile)] = patterns
	h.view.Sparse = append(h.view.Sparse, r.GitDir)
}
