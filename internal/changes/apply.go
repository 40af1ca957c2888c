package changes

import (
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// Result is what an apply came to.
type Result struct {
	Applied  []wire.Path `json:"applied"`
	Withheld []Withheld  `json:"withheld"`
	// Discarded lists the applied paths that lost content which no commit holds. An undo brings it back.
	Discarded []wire.Path `json:"discarded,omitempty"`
}

// A pastApply is all that an undo needs. The versions that it names stay in the layer.
type pastApply struct {
	Time  time.Time `json:"time"`
	Steps []step    `json:"steps"`
	// Files holds the entries as they were staged.
	Files []File `json:"files"`
	// Sandbox is set if a sandbox in mode read-write made it. All that one sandbox writes is undone together.
	Sandbox string `json:"sandbox,omitempty"`
	// Set names the marker of the set that it was part of, if there were other layers in that.
	Set string `json:"set,omitempty"`
	// Commit is set if it went to a branch. It then has no steps.
	Commit *Commit `json:"commit,omitempty"`
}

// A Commit says on which branch an apply has put its changes, in place of the project's files.
type Commit struct {
	// Repository is the root of its work tree.
	Repository wire.Path `json:"repository"`
	Branch     string    `json:"branch"`
	// Key tells the commit from the branch's others, also once it has been made anew on another parent.
	Key string `json:"key"`
}

// A Choice says which of a layer's changes are to be applied. The zero value is all of them.
type Choice struct {
	// Paths are files, directories or globs.
	Paths []string
	// Picks, if it is not nil, names single changes in their place.
	Picks []Pick
	// Protected has the changes to protected files that a person has seen, and agreed to.
	Protected []Change
	// Revision, if set, is the one that the changes must still be.
	Revision string
}

// A Pick is one change, by the path that its file has afterwards.
type Pick struct {
	Path wire.Path
	// Part, if set, is the file with only some of the delegate's edits. The others stay staged.
	Part *string
}

// take returns the chosen changes, which must be as their reviewer saw them.
func (l Layer) take(state *State, choice Choice) (Review, error) {
	review, err := l.chosen(state, choice)
	if err != nil {
		return review, err
	}
	isAgreed := func(change Change) bool { return isAmong(choice.Protected, change.last()) }
	return review, checkShown(state, slices.DeleteFunc(slices.Clone(review.Files), isAgreed), choice.Revision)
}

// chosen returns the changes as an apply would write them.
func (l Layer) chosen(state *State, choice Choice) (Review, error) {
	r := l.reviewer(state)
	r.agreed = choice.Protected
	if choice.Picks == nil {
		return r.choose(choice.Paths)
	}
	picked := selection{exactly: map[wire.Path]bool{}}
	parts := map[wire.Path]*string{}
	for _, pick := range choice.Picks {
		picked.exactly[pick.Path] = true
		parts[pick.Path] = pick.Part
	}
	review, err := r.chooseAmong(picked)
	for _, change := range review.Files {
		if part := parts[change.Path]; part != nil && err == nil {
			f := &change.files[len(change.files)-1]
			f.Ours, err = l.Objects().Store(f.Ours.Mode, strings.NewReader(*part))
		}
	}
	return review, err
}

// Apply writes the changes at or under paths, or all of them, to the project: all or nothing.
// They must still be the given revision, if there is one, and be as their reviewer saw them.
func (l Layer) Apply(paths []string, revision string) (Result, error) {
	results, err := ApplyAll(Chosen{Layer: l, Choice: Choice{Paths: paths, Revision: revision}})
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// applying returns the transaction that applies a choice, and fills in its result. Set is described at pastApply.
func (l Layer) applying(choice Choice, set string, result *Result) transaction {
	return func(state *State, p planner) ([]step, func(), error) {
		review, err := l.take(state, choice)
		if err != nil {
			return nil, nil, err
		}
		if err := l.reviewer(state).markDiscards(review.Files); err != nil {
			return nil, nil, err
		}
		steps, err := p.plan(review.Files)
		commit := func() {
			files := filesOf(review.Files)
			*result = Result{Applied: pathsOf(files), Withheld: review.Withheld, Discarded: discarding(review.Files)}
			state.markApplied(pastApply{Steps: steps, Files: files, Set: set})
		}
		return steps, commit, err
	}
}

// MarkCommitted records that the chosen changes are on a branch. They then count as applied, until an undo.
func (c Chosen) MarkCommitted(commit Commit) (result Result, err error) {
	err = c.Layer.Update(func(state *State) error {
		review, err := c.Layer.chosen(state, c.Choice)
		files := filesOf(review.Files)
		result = Result{Applied: pathsOf(files), Withheld: review.Withheld}
		state.markApplied(pastApply{Files: files, Commit: &commit})
		return err
	})
	return result, err
}

func pathsOf(files []File) []wire.Path {
	paths := []wire.Path{}
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return paths
}

func (s *State) markApplied(done pastApply) {
	if len(done.Files) == 0 {
		return
	}
	files := s.byPath()
	for _, f := range done.Files {
		// The delegate's version differs from the applied one if only some of its edits were taken.
		whole := files[f.Path].Ours
		files[f.Path] = File{Path: f.Path, Base: f.Ours, Ours: whole, Perm: f.Perm, Applied: whole == f.Ours}
	}
	s.setFiles(files)
	done.Time = time.Now().UTC()
	s.Applies = append(s.Applies, done)
	s.Git = ""
}

// lastApply returns the zero value if there is none.
func (s *State) lastApply() pastApply {
	if len(s.Applies) == 0 {
		return pastApply{}
	}
	return s.Applies[len(s.Applies)-1]
}
