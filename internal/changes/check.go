package changes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// A verdict is about a pair: some changes, and the tree that they were checked on. This file tells when either has moved.

// A Subject says what a check has run on.
type Subject struct {
	// Dir is where the command ran. That is the project, or a directory above it.
	Dir wire.Path `json:"dir"`
	// Commit was checked out, and LastApply is from LastApplyIn.
	Commit    string `json:"commit,omitempty"`
	LastApply int64  `json:"last_apply,omitempty"`
	// These are digests: of the delegate's files, of the project's files at the same paths, and of the rest of the tree.
	Changes string `json:"changes"`
	Touched string `json:"touched"`
	Others  string `json:"others"`
	// Uncommitted has the first files in which the tree differed from its commit.
	Uncommitted []wire.Path `json:"uncommitted,omitempty"`
}

// maxUncommitted keeps a layer's record small in a tree with very many new files.
const maxUncommitted = 1000

// Checked is what a layer knows of its latest verdict.
type Checked struct {
	Subject
	Command string `json:"command"`
	Verdict string `json:"verdict"`
	// Breaks is set if it found a test that the changes break.
	Breaks bool `json:"breaks,omitempty"`
	// Later has the verdict if that was given after the delegation had ended. Otherwise the log has it.
	Later json.RawMessage `json:"later,omitempty"`
	// These are the ignored files that it took from the delegate, which a later check needs too. See type Generated.
	Generated []File           `json:"generated,omitempty"`
	Order     map[string]int64 `json:"order,omitempty"`
	// Edited lists those of them that the delegate wrote by hand.
	Edited []string `json:"edited,omitempty"`
}

// Subject describes all of the layer's changes and their tree, for a check that is about to run in dir.
func (l Layer) Subject(dir string) (s Subject, _ error) {
	// An apply that is under way has been counted, and may not have written its files.
	_, unlock, err := lockApplies(l.env)
	if err != nil {
		return s, err
	}
	unlock()
	var touched []File
	err = l.View(func(state *State) (err error) {
		s, touched, err = l.subject(state, dir, Choice{})
		return err
	})
	if err != nil {
		return s, err
	}
	s.Others = othersDigest(dir, touched)
	uncommitted := repo.Uncommitted(l.env, dir)
	for _, file := range uncommitted[:min(len(uncommitted), maxUncommitted)] {
		s.Uncommitted = append(s.Uncommitted, wire.Path(file))
	}
	return s, nil
}

// subject leaves out what takes a walk of the tree. It also returns the changed files, by their absolute paths.
func (l Layer) subject(state *State, dir string, choice Choice) (_ Subject, touched []File, _ error) {
	s := Subject{Dir: wire.Path(dir), LastApply: LastApplyIn(l.env, dir)}
	if repository, found := repo.Find(dir); found && repository.GitDir != "" {
		s.Commit = repository.Head()
	}
	review, err := l.chosen(state, choice)
	if err != nil {
		return s, nil, err
	}
	tree, err := openProject(state)
	if err != nil {
		return s, nil, err
	}
	defer tree.Close()
	ours := sha256.New()
	theirs := sha256.New()
	for _, f := range filesOf(review.Files) {
		current, err := tree.version(string(f.Path))
		fmt.Fprintf(ours, "%q %v\n", f.Path, f.Ours)
		fmt.Fprintf(theirs, "%q %v %v\n", f.Path, current, err)
		touched = append(touched, File{Path: wire.Path(filepath.Join(string(state.Project), string(f.Path)))})
	}
	s.Changes = digestOf(ours)
	s.Touched = digestOf(theirs)
	return s, touched, nil
}

func digestOf(sum hash.Hash) string { return fmt.Sprintf("%.12x", sum.Sum(nil)) }

// othersDigest differs once a file has changed that is neither ignored nor one of the touched ones.
func othersDigest(dir string, touched []File) string {
	isTouched := map[string]bool{}
	for _, f := range touched {
		isTouched[string(f.Path)] = true
	}
	sum := sha256.New()
	for file, entry := range repo.Unignored(dir) {
		if info, err := entry.Info(); err == nil && !isTouched[filepath.Join(dir, file)] {
			fmt.Fprintf(sum, "%q %d %d\n", file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return digestOf(sum)
}

// RecordCheck makes a check the layer's latest. It fills in the generated files.
func (l Layer) RecordCheck(check Checked, generated Generated) error {
	return l.Update(func(state *State) error {
		check.Order = generated.Order
		for _, file := range generated.Files {
			version, err := l.Objects().storeFile(file)
			if err != nil {
				return err
			}
			check.Generated = append(check.Generated, File{Path: wire.Path(file.Path), Ours: version})
		}
		state.Check = &check
		return nil
	})
}

// Standing says whether a layer's verdict still holds.
type Standing struct {
	// Check is nil if the layer has no verdict on record.
	Check *Checked
	// Waits is set if there are changes to apply.
	Waits bool
	// Stale says why the verdict does not speak for what an apply would write now, or is "".
	Stale string

	touched []File
}

// Standing compares what an apply of a choice would write with what was checked.
func (l Layer) Standing(choice Choice) (s Standing, err error) {
	err = l.View(func(state *State) error {
		s.Check = state.Check
		dir := state.Project
		if s.Check != nil {
			dir = s.Check.Dir
		}
		now, touched, err := l.subject(state, string(dir), choice)
		s.touched = touched
		s.Waits = len(touched) > 0
		if err == nil && s.Waits {
			s.Stale = whyStale(s.Check, now, choice)
		}
		return err
	})
	return s, err
}

func whyStale(check *Checked, now Subject, choice Choice) string {
	takesPart := len(choice.Paths) > 0 || choice.Picks != nil
	switch {
	case check == nil:
		return "no check of these changes is on record"
	case now.LastApply != check.LastApply:
		return "another change has been applied or undone since the check"
	case now.Commit != check.Commit:
		return "the commit has moved since the check"
	case now.Changes != check.Changes && takesPart:
		return "the check was not of just these files"
	case now.Changes != check.Changes:
		return "the changes have been edited since the check"
	case now.Touched != check.Touched:
		return "a changed file has been edited in the project since the check"
	}
	return ""
}

// IsOlder reports whether the user has edited other files since the check. It walks the tree.
func (s Standing) IsOlder() bool {
	return s.Check != nil && othersDigest(string(s.Check.Dir), s.touched) != s.Check.Others
}

// HasLostWork reports whether uncommitted work that the check saw has gone, as into a stash. It walks the tree.
// The delegate saw that work too, and may have built on it.
func (s Standing) HasLostWork(e env.Env) bool {
	if s.Check == nil || len(s.Check.Uncommitted) == 0 {
		return false
	}
	now := repo.Uncommitted(e, string(s.Check.Dir))
	isGone := func(file wire.Path) bool { return !slices.Contains(now, string(file)) }
	return slices.ContainsFunc(s.Check.Uncommitted, isGone)
}
