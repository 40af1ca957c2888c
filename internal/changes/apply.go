package changes

import (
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
}

// Apply writes the changes at or under paths, or all of them, to the project: all or nothing.
// They must still be the given revision, if there is one, and be as their reviewer saw them.
func (l Layer) Apply(paths []string, revision string) (result Result, err error) {
	err = l.transact(func(state *State, tree project) ([]step, func(), error) {
		review, err := l.choose(state, paths)
		if err != nil {
			return nil, nil, err
		}
		if err := checkShown(state, review.Files, revision); err != nil {
			return nil, nil, err
		}
		if err := l.markDiscards(state, review.Files); err != nil {
			return nil, nil, err
		}
		steps, err := l.plan(tree, review.Files)
		commit := func() {
			files := filesOf(review.Files)
			result = Result{Applied: pathsOf(files), Withheld: review.Withheld, Discarded: discarding(review.Files)}
			state.markApplied(files, steps)
		}
		return steps, commit, err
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

func (s *State) markApplied(applied []File, steps []step) {
	if len(applied) == 0 {
		return
	}
	files := s.byPath()
	for _, f := range applied {
		files[f.Path] = File{Path: f.Path, Base: f.Ours, Ours: f.Ours, Perm: f.Perm, Applied: true}
	}
	s.setFiles(files)
	s.Applies = append(s.Applies, pastApply{Time: time.Now().UTC(), Steps: steps, Files: applied})
	s.Git = ""
}
