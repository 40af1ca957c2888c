package changes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// Hidden is the problem of a path at which the project has a secret, which must not become a base.
const Hidden = "the project has a hidden file at this path"

// maxGarbage is about how many bytes of superseded versions may gather before they are swept.
const maxGarbage = 32 << 20

// Touch is a path that may differ in the sandbox, and what stands there.
type Touch struct {
	Path    wire.Path
	Ours    Version
	Size    int64
	Perm    fs.FileMode
	Problem string
	Private bool
	// New is set if the delegate's view of the project certainly had no such file.
	New bool
	// Original is the version that the view had of the project's file, if that is known. Its content is not stored.
	Original Version
	// FetchOriginal, if set, stores that content, or returns ErrNoOriginal.
	FetchOriginal func() (Version, error)
}

// ErrNoOriginal means that the version which a view had of a file cannot be stored.
var ErrNoOriginal = errors.New("the original cannot be had")

// Observation is what has happened in a sandbox since the last one.
type Observation struct {
	Touches  []Touch
	Unlisted Unlisted
	// Arrivals returns those of the delegate's files that are not for review and that wanted accepts.
	// Fresh ones have changed since the last observation.
	// It is called only if a file has vanished, to learn where that went.
	Arrivals func(wanted Wanted) ([]Touch, error)
}

// Wanted picks files by their paths and sizes, before their content is read.
type Wanted func(file wire.Path, size int64, fresh bool) bool

// Recorder adds one container's changes to a layer. It keeps the record in memory and appends to its log,
// so that a call costs what it changed, however much came before. It is not safe for concurrent use.
type Recorder struct {
	layer   Layer
	objects Objects
	// origin is the project's listing when the container started, or nil if that was lost.
	origin *mask.Listing

	state *State
	files map[wire.Path]File
	// saved is the record's file as the recorder wrote it, to tell when another process has.
	saved fs.FileInfo
	// logged counts the entries in the log, and garbage the bytes that they made useless.
	logged  int
	garbage int64
	marked  []Marked
}

// Recorder returns one for a container whose view was made when the project had that listing.
func (l Layer) Recorder(origin *mask.Listing) *Recorder {
	return &Recorder{layer: l, objects: l.Objects(), origin: origin}
}

// Record adds what observe has seen. For a path that is new to the record, it takes the base from the project.
//
// It must follow each call that can write: the sooner a base is taken, the fewer of the user's edits precede it.
func (r *Recorder) Record(observe func() (Observation, error)) error {
	unlock, err := r.layer.lock()
	if err != nil {
		return err
	}
	defer unlock()
	err = r.catchUp()
	if err == nil {
		err = r.record(observe)
	}
	if err != nil {
		r.state = nil // the next call starts from what was saved
	}
	return err
}

// Under returns the recorded files at or below a path. Call it while observing.
func (r *Recorder) Under(dir string) (files []File) {
	prefix := dir + "/"
	for file, f := range r.files {
		if dir == "." || string(file) == dir || strings.HasPrefix(string(file), prefix) {
			files = append(files, f)
		}
	}
	return files
}

// catchUp starts a new log if another process has saved the record, or if the old one has grown long.
func (r *Recorder) catchUp() (err error) {
	now, err := os.Stat(r.layer.path(stateFile))
	if err != nil {
		return err
	}
	current := r.state != nil && sameVersion(now, r.saved)
	logIsShort := r.logged < 1000+2*len(r.files) && r.garbage < maxGarbage
	if current && logIsShort {
		return nil
	}
	r.state, err = r.layer.load()
	if err != nil {
		return err
	}
	if err := r.layer.saveWithLog(r.state, "log-"+NewName()); err != nil {
		return err
	}
	r.objects.sweep(r.state)
	r.files = r.state.byPath()
	r.logged = 0
	r.garbage = 0
	r.saved, err = os.Stat(r.layer.path(stateFile))
	return err
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

func (r *Recorder) record(observe func() (Observation, error)) error {
	seen, err := observe()
	if err != nil {
		return err
	}
	tree, err := openProject(r.state)
	if err != nil {
		return err
	}
	defer tree.Close()
	changed := map[wire.Path]File{}
	for _, touch := range seen.Touches {
		f, err := r.touch(tree, touch)
		if err != nil {
			return err
		}
		if old, known := r.files[f.Path]; f != old && (known || !f.blank()) {
			changed[f.Path] = f
			r.noteMarked(f, old)
			r.garbage += r.objects.size(old.Ours)
		}
	}
	if err := r.noteMoves(changed, seen); err != nil {
		return err
	}
	u := r.updateFor(changed)
	if !seen.Unlisted.equal(r.state.Unlisted) {
		u.Unlisted = &seen.Unlisted
		r.logged += len(seen.Unlisted.LeftOut) / 10
	}
	if len(u.Files) == 0 && u.Unlisted == nil {
		return nil
	}
	r.logged += len(u.Files) + 1
	u.apply(r.state, r.files)
	if len(r.files) > MaxFiles {
		return ErrTooManyFiles
	}
	return r.layer.appendToLog(r.state.Log, u)
}

// touch returns a path's entry as it must be now.
func (r *Recorder) touch(tree project, touch Touch) (f File, err error) {
	f, known := r.files[touch.Path]
	if f.Ours != touch.Ours {
		if f.InProject {
			f.Base = f.Ours
		}
		f.Applied = false
		f.InProject = false
		f.MovedTo = ""
		f.Rejected = false
	}
	hasBase := known && !f.Private && f.Problem != Hidden
	f.Path = touch.Path
	f.Ours = touch.Ours
	f.Perm = touch.Perm
	f.Problem = touch.Problem
	f.Private = touch.Private
	f.Blocked = false
	if !hasBase && !f.Private && f.Problem != Hidden {
		f.Base, f.Conflict, err = r.base(tree, touch)
	}
	return f, err
}

// updateFor gives the work a new revision if any of the entries differs for a reviewer.
func (r *Recorder) updateFor(changed map[wire.Path]File) update {
	u := update{Revision: r.state.Revision}
	news := ""
	for _, file := range slices.Sorted(maps.Keys(changed)) {
		f := changed[file]
		if now := f.forReview(); now != r.files[file].forReview() {
			f.Unreviewed = r.state.Shown != ""
			news = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%q%s", news, file, now)))
		}
		u.Files = append(u.Files, f)
	}
	if news != "" {
		u.Revision = fmt.Sprintf("%.6x", sha256.Sum256([]byte(u.Revision+news)))
	}
	return u
}

// forReview returns all of the entry that a review depends on.
func (f File) forReview() string {
	if !f.Pending() {
		return ""
	}
	return fmt.Sprintf("%v%v%v%q%q", f.Base, f.Ours, f.Conflict, f.Problem, f.MovedTo)
}

// deleted reports whether the entry takes a file of the project away.
func (f File) deleted() bool {
	return f.Pending() && f.Ours.Mode == patch.Absent && f.Base.Mode != patch.Absent && f.Problem == ""
}

// Settle marks that the record has the last change of the latest container.
func (l Layer) Settle() error {
	return l.View(func(state *State) error {
		state.Unsettled = false
		if err := l.save(state); err != nil {
			return err
		}
		l.Objects().sweep(state)
		return nil
	})
}

// Revision names the work that has been recorded. It is "" before the first record, and after one that failed.
func (r *Recorder) Revision() string {
	if r.state == nil {
		return ""
	}
	return r.state.Revision
}
