package changes

import (
	"errors"
	"io/fs"
	"os"
)

// The parts of a layer besides its record, which a sandbox makes.
const (
	// GitLayer is a layer inside the layer, for a linked worktree's git directory.
	GitLayer = "git"
	// UpperDir is an overlay's upper directory.
	UpperDir = "upper"
	// OriginFile holds the project's listing from when the latest view was made.
	OriginFile = "origin"
)

func (l Layer) git() Layer { return At(l.env, l.path(GitLayer)) }

// forkTo makes a new layer with the same record, which shares the contents of the files. No sandbox may have this one.
// The record is written last, so that a fork which is cut short does not exist.
func (l Layer) forkTo(fork Layer) error {
	if l.git().Exists() {
		if err := l.git().forkTo(fork.git()); err != nil {
			return err
		}
	}
	return l.View(func(state *State) error {
		if len(state.Applying) > 0 {
			return errors.New("an apply of the staged changes was interrupted; apply them again before a follow-up")
		}
		objects, err := os.ReadDir(l.Objects().dir)
		if err := errors.Join(err, os.MkdirAll(fork.Objects().dir, 0o700)); err != nil {
			return err
		}
		for _, object := range objects {
			version := Version{Hash: object.Name()}
			if err := l.Objects().link(version, fork.Objects().Path(version)); err != nil {
				return err
			}
		}
		listing, err := os.ReadFile(l.path(OriginFile))
		if err == nil {
			err = os.WriteFile(fork.path(OriginFile), listing, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return fork.save(state)
	})
}

// PassOutputTo gives a fork what only an overlay has, such as the output of a build and the delegate's commits.
// That can all be made again, so a failure is not reported.
func (l Layer) PassOutputTo(fork Layer) {
	_ = os.Rename(l.path(UpperDir), fork.path(UpperDir))
	_ = os.Rename(l.git().path(UpperDir), fork.git().path(UpperDir))
}

// DropOutput removes the same, from a layer that will get no further container. If the record is not complete, it stays.
func (l Layer) DropOutput() error {
	if l.Unsettled() {
		return nil
	}
	return errors.Join(RemoveAll(l.path(UpperDir)), RemoveAll(l.git().path(UpperDir)))
}
