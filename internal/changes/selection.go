package changes

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/ignore"
	"github.com/paddock/paddock/internal/wire"
)

// A selection is the paths that a caller named, from the project's root. The zero value selects everything.
type selection struct {
	prefixes []string
	globs    []ignore.Rules
	// exactly, if it is not nil, has all that are selected.
	exactly map[wire.Path]bool
}

// newSelection refuses a path that names nothing: a typing mistake must not look like success.
// A path counts as a glob only if no change has it as it stands, since a directory may be called "[id]".
func newSelection(state *State, paths []string) (s selection, _ error) {
	for _, given := range paths {
		prefix := given
		if relative, err := filepath.Rel(string(state.Project), given); err == nil {
			prefix = relative
		}
		prefix = path.Clean(filepath.ToSlash(prefix))
		literal := selection{prefixes: []string{prefix}}
		glob := selection{globs: []ignore.Rules{ignore.Of(prefix)}}
		isGlob := strings.ContainsAny(prefix, "*?[")
		switch {
		case slices.Contains(state.GitDirs, wire.Path(prefix)), literal.hasChange(state):
			s.prefixes = append(s.prefixes, prefix)
		case isGlob && glob.hasChange(state):
			s.globs = append(s.globs, glob.globs...)
		case slices.ContainsFunc(state.LeftOut, literal.has), isGlob && slices.ContainsFunc(state.LeftOut, glob.has):
			return s, fmt.Errorf("there is no change at %q that can be applied: "+
				"the project's ignore rules leave it out", given)
		default:
			return s, fmt.Errorf("there is no change at %q; paths start at %s", given, state.Project)
		}
	}
	return s, nil
}

func (s selection) hasChange(state *State) bool {
	return slices.ContainsFunc(state.Files, func(f File) bool { return (f.Pending() || f.Applied) && s.has(f.Path) })
}

func (s selection) has(file wire.Path) bool {
	if s.exactly != nil {
		return s.exactly[file]
	}
	isUnder := func(prefix string) bool { return under(file, prefix) }
	matches := func(glob ignore.Rules) bool { return glob.Covers(string(file), false) }
	return len(s.prefixes)+len(s.globs) == 0 || slices.ContainsFunc(s.prefixes, isUnder) || slices.ContainsFunc(s.globs, matches)
}

// ProtectedAt returns the changes to protected files that paths name exactly, and not by a directory or a glob.
func (l Layer) ProtectedAt(paths []string) (all []Change, err error) {
	err = l.View(func(state *State) error {
		selected, err := newSelection(state, paths)
		if err != nil {
			return err
		}
		review, err := l.reviewer(state).chooseAmong(selected)
		if err != nil {
			return err
		}
		isNotNamed := func(w Withheld) bool { return !slices.Contains(selected.prefixes, string(w.Path)) }
		all, err = l.reviewer(state).protectedAmong(slices.DeleteFunc(review.Withheld, isNotNamed))
		return err
	})
	return all, err
}

// Names reports whether a path or a glob names any of the layer's changes.
func (l Layer) Names(given string) bool {
	err := l.View(func(state *State) error {
		_, err := newSelection(state, []string{given})
		return err
	})
	return err == nil
}

// under reports whether a file is at or below a prefix. A file can also be named as a review prints it, with escapes.
func under(file wire.Path, prefix string) bool {
	shown, _ := file.MarshalText()
	return prefix == "." || strings.HasPrefix(string(file)+"/", prefix+"/") || string(shown) == prefix
}
