package changes

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// A selection is the paths that a caller named, from the project's root. An empty one selects everything.
type selection []string

// newSelection refuses a path that names nothing: a typing mistake must not look like success.
func newSelection(state *State, paths []string) (selection, error) {
	var prefixes selection
	for _, given := range paths {
		prefix := given
		if relative, err := filepath.Rel(string(state.Project), given); err == nil {
			prefix = relative
		}
		prefix = path.Clean(filepath.ToSlash(prefix))
		isChange := func(f File) bool { return (f.Pending() || f.Applied) && under(f.Path, prefix) }
		isLeftOut := func(file wire.Path) bool { return under(file, prefix) }
		switch {
		case slices.Contains(state.GitDirs, wire.Path(prefix)), slices.ContainsFunc(state.Files, isChange):
			prefixes = append(prefixes, prefix)
		case slices.ContainsFunc(state.LeftOut, isLeftOut):
			return nil, fmt.Errorf("there is no change at %q that can be applied: "+
				"the project's ignore rules leave it out", given)
		default:
			return nil, fmt.Errorf("there is no change at %q; paths start at %s", given, state.Project)
		}
	}
	return prefixes, nil
}

func (s selection) has(file wire.Path) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(prefix string) bool { return under(file, prefix) })
}

// under reports whether a file is at or below a prefix. A file can also be named as a review prints it, with escapes.
func under(file wire.Path, prefix string) bool {
	shown, _ := file.MarshalText()
	return prefix == "." || strings.HasPrefix(string(file)+"/", prefix+"/") || string(shown) == prefix
}
