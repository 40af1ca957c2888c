package changes

import (
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/packages"
	"github.com/paddock/paddock/internal/project/protect"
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
	// withheld is only what File.ShownAs says of a change that was not offered.
	withheld Status = "withheld"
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
	// before is the earlier content, if the diff has hunks.
	hunks  []patch.Hunk
	before string
	// packages is for a manifest or a lock file. IsSummedUp is set if ShortDiff gives their count in place of the diff.
	packages   []packages.Change
	isSummedUp bool
	// discards is set if it takes away content that no commit holds.
	discards bool
	// ignored is set if the project's ignore rules match it. Only mode read-write has such changes.
	ignored bool
}

// first and last are the same entry, except in a rename.
func (c Change) first() File { return c.files[0] }

func (c Change) last() File { return c.files[len(c.files)-1] }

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
	// Packages lists each that a changed manifest or lock file adds, removes or moves.
	Packages []PackageChange `json:"packages,omitempty"`
	// Ignored counts the changed files that the project's ignore rules leave out.
	Ignored int `json:"ignored,omitempty"`
	// LeftOut names them. A directory with many stands for all of its own, and ends in a slash.
	LeftOut []wire.Path `json:"left_out,omitempty"`
	// Protected has the edits to those of the withheld files that a person can apply by name.
	Protected []Change `json:"-"`
	// Notices says what is amiss with the review itself.
	Notices []string `json:"notices,omitempty"`
}

// Review returns the changes at or under the given paths, or all of them.
func (l Layer) Review(paths []string) (review Review, err error) {
	err = l.viewOwn(func(state *State) error {
		review, err = l.reviewer(state).choose(paths)
		if err != nil {
			return err
		}
		if err := l.reviewer(state).markDiscards(review.Files); err != nil {
			return err
		}
		for i := range review.Files {
			change := &review.Files[i]
			if err := l.reviewer(state).describe(change); err != nil {
				return err
			}
			isNamed := func(given string) bool { return filepath.Base(given) == path.Base(string(change.Path)) }
			change.isSummedUp = change.isSummedUp && !slices.ContainsFunc(paths, isNamed)
		}
		review.Packages = packagesOf(review.Files)
		review.Protected, err = l.reviewer(state).protectedAmong(review.Withheld)
		return err
	})
	return review, err
}

// A reviewer works out what a record would change in the project, and what must be withheld or flagged.
type reviewer struct {
	renames
	env   env.Env
	state *State
	// conflicts holds further paths to withhold, with the reasons.
	conflicts map[wire.Path]string
	// writesThrough is set in mode read-write.
	writesThrough bool
	// agreed holds the changes to protected files that a person wants applied.
	agreed []Change
}

func (l Layer) reviewer(state *State) reviewer {
	return reviewer{renames: renames{l.Objects()}, env: l.env, state: state}
}

// choose sorts the pending files into changes and withheld ones, and keeps those that paths name.
func (r reviewer) choose(paths []string) (Review, error) {
	selected, err := newSelection(r.state, paths)
	if err != nil {
		return Review{}, err
	}
	return r.chooseAmong(selected)
}

func (r reviewer) chooseAmong(selected selection) (Review, error) {
	review := Review{Revision: r.state.Revision, Files: []Change{}, Withheld: []Withheld{}, Ignored: r.state.Ignored}
	withhold := func(all ...Withheld) {
		for _, w := range all {
			if selected.has(w.Path) {
				review.Withheld = append(review.Withheld, w)
			}
		}
	}
	cached := r.findCaches()
	open, unapplied, objections, err := r.screen(cached)
	withhold(objections...)
	if err != nil {
		return review, err
	}
	changes, err := r.pair(open)
	if err != nil {
		return review, err
	}
	for _, change := range changes {
		if selected.has(change.first().Path) || selected.has(change.last().Path) {
			review.Files = append(review.Files, change)
		} else if change.Status != Renamed {
			unapplied = append(unapplied, change.files...)
		}
	}
	halves, errHalves := r.halfMoves(review.Files, unapplied)
	review.Files = slices.DeleteFunc(review.Files, func(change Change) bool { return halves[change.Path] != "" })
	for _, file := range slices.Sorted(maps.Keys(halves)) {
		withhold(Withheld{file, halves[file]})
	}
	unignored, errUnignored := r.unignored()
	withhold(unignored...)
	for _, dir := range r.state.GitDirs {
		withhold(Withheld{dir, "git's own data: commits, stashes and settings are never applied"})
	}
	review.Ignored += len(cached)
	leftOut := slices.Concat(r.state.LeftOut, cached.dirs())
	review.LeftOut = slices.DeleteFunc(leftOut, func(file wire.Path) bool { return !selected.has(file) })
	return review, errors.Join(errHalves, errUnignored)
}

// screen sorts the pending files into those that may be applied and those that may not, with the reasons.
func (r reviewer) screen(cached caches) (open, refused []File, objections []Withheld, err error) {
	rules := sync.OnceValue(func() protect.Rules { return protection(r.env, r.state) })
	for _, f := range r.state.Files {
		if !f.Pending() {
			continue
		}
		if cached[f.Path] != "" {
			refused = append(refused, f)
			continue
		}
		reason, err := r.objection(rules(), f)
		if err != nil {
			return nil, nil, objections, err
		}
		if reason == "" {
			open = append(open, f)
		} else {
			refused = append(refused, f)
			objections = append(objections, Withheld{f.Path, reason})
		}
	}
	return open, refused, objections, nil
}
