package changes

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

const (
	fiveLines = "one\ntwo\nthree\nfour\nfive\n"
	// topEdited and endEdited merge to bothEdited.
	topEdited  = "ONE\ntwo\nthree\nfour\nfive\n"
	endEdited  = "one\ntwo\nthree\nfour\nFIVE\n"
	bothEdited = "ONE\ntwo\nthree\nfour\nFIVE\n"
)

// work stands in for a delegate in a project. It has a state directory of its own.
type work struct {
	Layer
	t        *testing.T
	project  string
	recorder *Recorder
	// arrivals holds the delegate's files that are not for review.
	arrivals Files
	unlisted Unlisted
}

func startWork(t *testing.T, project string) *work {
	e := env.Process().With("PADDOCK_STATE_DIR", t.TempDir())
	l := Must(named(e, NewName()))(t)
	Check(t, l.Create(project))
	w := &work{Layer: l, t: t, project: project, recorder: l.Recorder(nil)}
	w.startedAt(time.Now().Add(time.Hour))
	return w
}

// startedAt says when the delegate got its view. Each file of the project is older or newer, whatever the clock's grain.
func (w *work) startedAt(since time.Time) {
	Check(w.t, w.Update(func(state *State) error {
		state.Since = since
		return nil
	}))
}

// An action is what one call does to one path.
type action struct {
	Touch
	content string
}

func withMode(file string, mode patch.Mode, content string) action {
	return action{Touch{Path: wire.Path(file), Ours: Version{Mode: mode}}, content}
}

func write(file, content string) action { return withMode(file, patch.Regular, content) }
func symlink(file, to string) action    { return withMode(file, patch.Symlink, to) }
func remove(file string) action         { return withMode(file, patch.Absent, "") }

func (w *work) store(a action) Touch {
	if a.Ours.Mode != patch.Absent {
		a.Ours = Must(w.Objects().Store(a.Ours.Mode, strings.NewReader(a.content)))(w.t)
		a.Size = int64(len(a.content))
	}
	return a.Touch
}

// call records the actions as one call in the sandbox.
func (w *work) call(actions ...action) {
	w.t.Helper()
	Check(w.t, w.recorder.Record(func() (Observation, error) {
		seen := Observation{Unlisted: w.unlisted, Arrivals: w.arrived}
		for _, a := range actions {
			seen.Touches = append(seen.Touches, w.store(a))
		}
		return seen, nil
	}))
}

func (w *work) arrived(wanted Wanted) (touches []Touch, _ error) {
	for _, file := range slices.Sorted(maps.Keys(w.arrivals)) {
		if content := w.arrivals[file]; wanted(wire.Path(file), int64(len(content)), true) {
			touches = append(touches, w.store(write(file, content)))
		}
	}
	return touches, nil
}

func (w *work) review(paths ...string) Review {
	w.t.Helper()
	return Must(w.Review(paths))(w.t)
}

// lines returns a review's line on each file, without the totals.
func (w *work) lines(paths ...string) []string {
	w.t.Helper()
	return strings.Split(w.review(paths...).Summary(100), "\n")[1:]
}

func (w *work) apply(paths ...string) Result {
	w.t.Helper()
	return Must(w.Apply(paths, ""))(w.t)
}

func (w *work) applyFails(parts ...string) {
	w.t.Helper()
	before := tree(w.t, w.project)
	_, err := w.Apply(nil, "")
	Fails(w.t, err, parts...)
	w.holds(before)
}

// holds compares the whole project, apart from git's data.
func (w *work) holds(want Files) {
	w.t.Helper()
	Equal(w.t, tree(w.t, w.project), want)
}

func (w *work) perm(file string) fs.FileMode {
	return Must(os.Lstat(filepath.Join(w.project, file)))(w.t).Mode().Perm()
}

// tree reads a directory. A symlink reads as "-> target", and an empty directory as its name and a slash.
func tree(t *testing.T, root string) Files {
	files := Files{}
	Check(t, fs.WalkDir(os.DirFS(root), ".", func(file string, entry fs.DirEntry, err error) error {
		Check(t, err)
		full := filepath.Join(root, file)
		switch {
		case file == ".git":
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			files[file] = "-> " + Must(os.Readlink(full))(t)
		case !entry.IsDir():
			files[file] = string(Must(os.ReadFile(full))(t))
		case file != "." && len(Must(os.ReadDir(full))(t)) == 0:
			files[file+"/"] = ""
		}
		return nil
	}))
	return files
}
