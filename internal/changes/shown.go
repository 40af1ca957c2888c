package changes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// MarkShown records that a reviewer saw a revision's changes at or under the given paths, or all of them.
func (l Layer) MarkShown(revision string, paths ...string) error {
	return l.View(func(state *State) error {
		review, err := l.reviewer(state).choose(paths)
		if err != nil {
			return err
		}
		shown := map[wire.Path]Status{}
		for _, w := range review.Withheld {
			shown[w.Path] = withheld
		}
		for _, change := range review.Files {
			for _, f := range change.files {
				shown[f.Path] = change.Status
			}
		}
		news := state.markShown(revision)
		for i, before := range state.Files {
			f := &state.Files[i]
			if revision != state.Revision {
				f.Unreviewed = true // the delegate has gone on, and nobody knows where
			} else if status, found := shown[f.Path]; found {
				f.Unreviewed = false
				f.ShownAs = status
			}
			news = news || *f != before
		}
		if !news {
			return nil
		}
		return l.save(state)
	})
}

// MarkShownInPart records that a reviewer saw a later page of a revision.
// What changed before that page stays unreviewed.
func (l Layer) MarkShownInPart(revision string) error {
	return l.View(func(state *State) error {
		if !state.markShown(revision) {
			return nil
		}
		return l.save(state)
	})
}

// markShown reports whether that is news. A review before any change, when there is no revision yet, counts too.
func (s *State) markShown(revision string) bool {
	before := s.Shown
	s.Shown = cmp.Or(revision, "none")
	return s.Shown != before
}

// checkShown refuses changes that differ from what their reviewer saw. A caller that names the current revision
// without a review of it has taken that from the delegation's result, and so asks for the changes as they are.
func checkShown(state *State, changes []Change, revision string) error {
	const stale = "nothing was applied: revision %s is stale, and the changes are now %s; review them again"
	if revision != "" && revision != state.Revision {
		return fmt.Errorf(stale, revision, state.Revision)
	}
	if revision != "" && revision != state.Shown {
		return nil
	}
	var unseen []string
	for _, change := range changes {
		for _, f := range change.files {
			if f.Unreviewed || f.ShownAs != "" && f.ShownAs != change.Status {
				unseen = append(unseen, patch.Quote(string(f.Path)))
			}
		}
	}
	names := text.Clip(strings.Join(unseen, ", "), 1000)
	switch {
	case len(unseen) == 0:
		return nil
	case state.Shown != state.Revision:
		return fmt.Errorf(stale+": %s", state.Shown, state.Revision, names)
	}
	return fmt.Errorf("nothing was applied: the last review left out changes whose earlier review is stale; "+
		"review them again: %s", names)
}
