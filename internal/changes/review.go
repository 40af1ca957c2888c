package changes

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/protect"
	"github.com/paddock/paddock/internal/wire"
)

// Status says what a change does to a path.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
	// Conflict is a file that the user changed before the delegate did. It has no diff, and cannot be applied.
	Conflict Status = "conflict"
)

// Change is one file's change. Its paths print as they are unless they hold odd characters, which are escaped.
type Change struct {
	Path    wire.Path `json:"path"`
	From    wire.Path `json:"from,omitempty"`
	Status  Status    `json:"status"`
	Added   int       `json:"added"`
	Removed int       `json:"removed"`
	Binary  bool      `json:"binary,omitempty"`
	// Flag says why the reviewer should look closely.
	Flag string `json:"flag,omitempty"`

	// files has two entries for a rename: the old path and the new.
	files []File
	diff  string
}

// Withheld is a change that is never applied.
type Withheld struct {
	Path   wire.Path `json:"path"`
	Reason string    `json:"reason"`
}

// Review is the changes that wait to be applied.
type Review struct {
	Revision string     `json:"revision"`
	Files    []Change   `json:"files"`
	Withheld []Withheld `json:"withheld"`
	// Ignored counts the changed files that the project's ignore rules leave out.
	Ignored int `json:"ignored,omitempty"`
}

// Diff returns the changes as a patch for `git apply`, with binary files last.
func (r Review) Diff() string {
	var text, binary strings.Builder
	for _, change := range r.Files {
		if change.Binary {
			binary.WriteString(change.diff)
		} else {
			text.WriteString(change.diff)
		}
	}
	return text.String() + binary.String()
}

// Review returns the changes at or under the given paths, or all of them.
func (l Layer) Review(paths []string) (review Review, err error) {
	err = l.View(func(state *State) error {
		if review, err = l.choose(state, paths); err != nil {
			return err
		}
		for i := range review.Files {
			if err := l.describe(&review.Files[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return review, err
}

// MarkShown makes a revision the one that Apply expects by default.
func (l Layer) MarkShown(revision string) error {
	return l.View(func(state *State) error {
		if state.Shown == revision {
			return nil
		}
		state.Shown = revision
		return l.save(state)
	})
}

// choose sorts the pending files into changes and withheld ones, and keeps those that paths name.
func (l Layer) choose(state *State, paths []string) (Review, error) {
	review := Review{Revision: state.Revision, Files: []Change{}, Withheld: []Withheld{}, Ignored: state.Ignored}
	selects, err := selector(state, paths)
	if err != nil {
		return review, err
	}
	rules := protect.New(string(state.Project), state.Protect, state.Unprotect)
	var open []File
	for _, f := range state.Files {
		if !f.Pending() {
			continue
		}
		switch reason, err := l.objection(state, rules, f); {
		case err != nil:
			return review, err
		case reason == "":
			open = append(open, f)
		case selects(f):
			review.Withheld = append(review.Withheld, Withheld{f.Path, reason})
		}
	}
	for _, dir := range state.GitDirs {
		if selects(File{Path: dir}) {
			review.Withheld = append(review.Withheld, Withheld{dir, "git's own data: commits, stashes and settings are never applied"})
		}
	}
	changes, err := l.pair(open)
	for _, change := range changes {
		if slices.ContainsFunc(change.files, selects) {
			review.Files = append(review.Files, change)
		}
	}
	return review, err
}

// selector refuses a path that names nothing: a typing mistake must not look like success.
func selector(state *State, paths []string) (func(File) bool, error) {
	var prefixes []string
	under := func(f File, prefix string) bool {
		shown, _ := f.Path.MarshalText()
		return prefix == "." || strings.HasPrefix(string(f.Path)+"/", prefix+"/") || string(shown) == prefix
	}
	for _, given := range paths {
		prefix := given
		if relative, err := filepath.Rel(string(state.Project), given); err == nil {
			prefix = relative
		}
		prefix = path.Clean(filepath.ToSlash(prefix))
		if !slices.Contains(state.GitDirs, wire.Path(prefix)) &&
			!slices.ContainsFunc(state.Files, func(f File) bool { return (f.Pending() || f.Applied) && under(f, prefix) }) {
			return nil, fmt.Errorf("there is no change at %q; paths start at %s", given, state.Project)
		}
		prefixes = append(prefixes, prefix)
	}
	return func(f File) bool {
		return len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return under(f, prefix) })
	}, nil
}

func (l Layer) describe(change *Change) error {
	from, to := change.files[0], change.files[len(change.files)-1]
	change.Flag = cmp.Or(protect.Flag(string(from.Path), change.Status != Added), protect.Flag(string(to.Path), false))
	if change.Status == Conflict {
		change.Flag = l.conflictNote(to)
		return nil
	}
	before, err := l.content(from.Base)
	if err != nil {
		return err
	}
	after, err := l.content(to.Ours)
	made := patch.Make(patch.File{Path: string(from.Path), Mode: from.Base.Mode, Content: before}, patch.File{Path: string(to.Path), Mode: to.Ours.Mode, Content: after})
	change.diff, change.Added, change.Removed, change.Binary = made.Text, made.Added, made.Removed, made.Binary
	return err
}

func (l Layer) conflictNote(f File) string {
	if f.Ours.Mode == patch.Absent {
		return "it changed in the project while the delegate worked, and the delegate deleted it"
	}
	return "it changed in the project while the delegate worked; the delegate's version is " + l.ObjectPath(f.Ours)
}
