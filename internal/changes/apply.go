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
	// Notice is something that the user should know, or "".
	Notice string `json:"notice,omitempty"`
}

// A pastApply is all that an undo needs. The versions that it names stay in the layer.
type pastApply struct {
	Time  time.Time `json:"time"`
	Steps []step    `json:"steps"`
	// Files holds the entries as they were staged.
	Files []File `json:"files"`
	// Sandbox is set if a sandbox in mode read-write made it. All that one sandbox writes is undone together.
	Sandbox string `json:"sandbox,omitempty"`
}

// Apply writes the changes at or under paths, or all of them, to the project: all or nothing.
// They must still be the given revision, if there is one, and be as their reviewer saw them.
func (l Layer) Apply(paths []string, revision string) (result Result, err error) {
	err = l.transact(false, func(state *State, p planner) ([]step, func(), error) {
		review, err := l.reviewer(state).choose(paths)
		if err != nil {
			return nil, nil, err
		}
		if err := checkShown(state, review.Files, revision); err != nil {
			return nil, nil, err
		}
		if err := l.reviewer(state).markDiscards(review.Files); err != nil {
			return nil, nil, err
		}
		steps, err := p.plan(review.Files)
		commit := func() {
			files := filesOf(review.Files)
			result = Result{Applied: pathsOf(files), Withheld: review.Withheld, Discarded: discarding(review.Files)}
			state.markApplied(pastApply{Steps: steps, Files: files})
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

func (s *State) markApplied(done pastApply) {
	if len(done.Files) == 0 {
		return
	}
	files := s.byPath()
	for _, f := range done.Files {
		files[f.Path] = File{Path: f.Path, Base: f.Ours, Ours: f.Ours, Perm: f.Perm, Applied: true}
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
