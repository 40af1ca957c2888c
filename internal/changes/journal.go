package changes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/trust"
)

// errProjectAway keeps the journal of an interrupted apply for the day when its project is back.
var errProjectAway = errors.New("an apply was interrupted, and its project is no longer there")

// lockApplies lets one apply run at a time, since projects can nest and two must not plan on the same file.
// The directory that it returns has a marker for each layer with a journal.
func lockApplies(e env.Env) (markers string, unlock func(), err error) {
	markers, err = e.StateDir("applying")
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(markers + ".lock")
	if err := lock.Lock(); err != nil {
		return "", nil, err
	}
	return markers, func() { _ = lock.Close() }, nil
}

// Recover takes back each apply that a crash cut short. Its changes stay staged.
func Recover(e env.Env) error {
	dir, err := e.StateDir("applying")
	if err != nil {
		return nil // with no state directory there is nothing to undo
	}
	if markers, _ := os.ReadDir(dir); len(markers) == 0 {
		return nil
	}
	_, unlock, err := lockApplies(e)
	if err != nil {
		return err
	}
	defer unlock()
	return errors.Join(recoverAll(e, dir))
}

// recoverAll returns the journals that wait for their projects apart from those that failed.
func recoverAll(e env.Env, dir string) (waiting, failed error) {
	markers, failed := os.ReadDir(dir)
	for _, marker := range markers {
		// A set's marker sorts after those of single layers, whose journals must be rolled back first.
		takeBack := recoverMarked
		if strings.HasPrefix(marker.Name(), setPrefix) {
			takeBack = takeSetBack
		}
		err := takeBack(e, filepath.Join(dir, marker.Name()))
		switch {
		case errors.Is(err, errProjectAway):
			waiting = errors.Join(waiting, err)
		case err != nil:
			failed = errors.Join(failed, fmt.Errorf("undo an apply that was interrupted: %w", err))
		}
	}
	return waiting, failed
}

// recoverMarked rolls back the journal of the layer that a marker names, and then removes the marker.
func recoverMarked(e env.Env, marker string) error {
	dir, err := os.ReadFile(marker)
	if err != nil {
		return err
	}
	if l := At(e, string(dir)); l.Dir != "" && l.Exists() {
		if err := l.Update(l.recover); err != nil {
			return err
		}
	}
	return os.Remove(marker)
}

// recover rolls a journal back, but only in the very directory that it was made for.
func (l Layer) recover(state *State) error {
	if len(state.Applying) == 0 {
		return nil
	}
	info, err := os.Stat(string(state.Project))
	if err != nil || state.ApplyingIn != 0 && state.ApplyingIn != fsinfo.Inode(info) {
		return fmt.Errorf("%w: put %s back, and the next command takes the half-written changes out of it. "+
			"If it was copied back, apply the session again", errProjectAway, state.Project)
	}
	tree, err := openProject(state)
	if err != nil {
		return err
	}
	defer tree.Close()
	if err := countApply(l.env, string(state.Project)); err != nil {
		return err
	}
	return l.journal(state, tree, "").rollBack()
}

// A transaction returns the steps to take in the project, and a function that records them as taken.
type transaction func(*State, planner) (steps []step, commit func(), err error)

// transact changes the project and the record together, or neither.
// See type project for underSandbox.
func (l Layer) transact(underSandbox bool, prepare transaction) error {
	return inTurn(l.env, func(markers string) error { return l.transactInTurn(markers, underSandbox, prepare) })
}

// inTurn calls do while no other apply runs, and none is half done.
func inTurn(e env.Env, do func(markers string) error) error {
	markers, unlock, err := lockApplies(e)
	if err != nil {
		return err
	}
	defer unlock()
	if _, failed := recoverAll(e, markers); failed != nil {
		return failed
	}
	return do(markers)
}

func (l Layer) transactInTurn(markers string, underSandbox bool, prepare transaction) error {
	return l.View(func(state *State) error {
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		tree.underSandbox = underSandbox
		marker := filepath.Join(markers, fmt.Sprintf("%x", sha256.Sum256([]byte(l.Dir))))
		j := l.journal(state, tree, marker)
		// A journal that is still here was made for another directory of this name, which the user now means by it.
		if len(state.Applying) > 0 {
			if err := j.abandon(); err != nil {
				return err
			}
		}
		steps, commit, err := prepare(state, j.planner)
		if err != nil {
			j.sweep(state)
			return err
		}
		if err := j.carryOut(steps); err != nil {
			return err
		}
		// One write ends the journal and records its outcome, so that a crash cannot part the two.
		commit()
		state.Applying = nil
		if err := l.save(state); err != nil {
			return fmt.Errorf("the changes to the project could not be recorded, "+
				"and are taken back at the next start: %w", err)
		}
		j.sweep(state)
		return os.Remove(marker)
	})
}

// A journal changes a project step by step, in such a way that a later process can take the steps back.
type journal struct {
	planner
	layer Layer
	state *State
	// marker is the file that leads a later process to the layer.
	marker string
}

func (l Layer) journal(state *State, tree project, marker string) journal {
	return journal{planner: planner{l.Objects(), tree}, layer: l, state: state, marker: marker}
}

// carryOut writes the journal, and then takes its steps. If one fails, it takes the others back.
func (j journal) carryOut(steps []step) error {
	var written []string
	for _, s := range steps {
		// This is about to be the only copy.
		if err := j.sync(s.Before); err != nil {
			return err
		}
		written = append(written, filepath.Join(string(j.state.Project), string(s.Path)))
	}
	if err := trust.MarkChanged(j.layer.env, written); err != nil {
		return err
	}
	if len(steps) > 0 {
		if err := countApply(j.layer.env, string(j.state.Project)); err != nil {
			return err
		}
	}
	root, err := j.tree.Stat(".")
	if err != nil {
		return err
	}
	if err := os.WriteFile(j.marker, []byte(j.layer.Dir), 0o600); err != nil {
		return err
	}
	j.state.Applying = steps
	j.state.ApplyingIn = fsinfo.Inode(root)
	if err := j.layer.save(j.state); err != nil {
		return err
	}
	err = j.moveAll(steps)
	if err == nil {
		return nil
	}
	if errUndo := j.abandon(); errUndo != nil {
		return fmt.Errorf("%w; taking the rest back failed too, and is tried again at the next start: %w", err, errUndo)
	}
	return fmt.Errorf("nothing was applied: %w", err)
}

func (j journal) moveAll(steps []step) error {
	for _, s := range steps {
		done, err := j.move(s)
		if err != nil {
			return err
		}
		if !done {
			return fmt.Errorf("%s changed meanwhile", s.Path)
		}
	}
	return nil
}

// abandon rolls the journal back, and ends it.
func (j journal) abandon() error {
	if err := j.rollBack(); err != nil {
		return err
	}
	if err := j.layer.save(j.state); err != nil {
		return err
	}
	return os.RemoveAll(j.marker)
}

// rollBack undoes the journal's steps, except on files that the user has changed since.
func (j journal) rollBack() error {
	for _, s := range slices.Backward(j.state.Applying) {
		if s.From == "" {
			j.tree.tidy(string(s.Path), s.Before.Mode == patch.Absent)
		}
		if _, err := j.move(s.reversed()); err != nil {
			return err
		}
	}
	j.state.Applying = nil
	return nil
}

func (s step) reversed() step {
	back := s
	back.Before = s.After
	back.After = s.Before
	if s.From != "" {
		back.From = s.Path
		back.Path = s.From
	}
	return back
}

// steps returns all that have changed the project and can be taken back.
func (s *State) steps() (all []step) {
	for _, past := range s.Applies {
		all = append(all, past.Steps...)
	}
	return append(all, s.Applying...)
}
