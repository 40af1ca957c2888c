package stage

import (
	"archive/tar"
	"context"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// A writer serves mode read-write. It applies the record to the project after every call, and asks for a new container
// once the user has changed a file, so that the delegate works on what the project really has.
type writer struct {
	*stage
	// name stands for this sandbox in the layer's applies.
	name string
	// revision is that of the record when it was last applied.
	revision string
	// rejected is set once a change could not be written.
	rejected bool
	// emptied holds the directories from which a file was removed.
	emptied map[wire.Path]bool

	// The rest belongs to the latest container, whose view was made after since.
	since, checked time.Time
	// written holds the time of change that each path got from the writer, or for a removal the zero time.
	written  map[string]time.Time
	diverged bool
}

// SandboxName returns the name under which the layer has what this sandbox wrote to the project, or "".
func (s *Set) SandboxName() string {
	if s.writer == nil {
		return ""
	}
	return s.writer.name
}

// begin readies a new container. Git's data is never written to the project, so git must not take it for a safe place:
// after `git stash`, the user's uncommitted work would be only there. Without leave to make its lock, git refuses.
func (w *writer) begin(ctx context.Context, l *link.Link, since time.Time) error {
	w.since = since
	w.checked = since
	w.written = map[string]time.Time{}
	w.diverged = false
	w.revision = ""
	return l.Unpack(ctx, wire.Unpack{Root: w.root()}, func(archive *tar.Writer) error {
		for _, dir := range w.origin.Repositories {
			if !inGit(dir) {
				continue
			}
			if err := archive.WriteHeader(&tar.Header{Name: dir, Typeflag: wire.ReadOnlyDir}); err != nil {
				return err
			}
		}
		return nil
	})
}

// write applies what has been recorded, and returns a note on each change that could not be.
func (w *writer) write() (notes []string, _ error) {
	revision := w.recorder.Revision()
	if revision == w.revision {
		return nil, nil
	}
	done, err := w.layer.WriteThrough(w.name)
	if err != nil {
		return nil, err
	}
	w.revision = revision
	w.rejected = w.rejected || len(done.Rejected) > 0
	w.diverged = w.diverged || done.Diverged
	for _, file := range done.Paths {
		w.written[string(file)] = w.changedAt(string(file))
		if w.written[string(file)].IsZero() {
			w.noteEmptied(path.Dir(string(file)))
		}
	}
	if len(done.Paths) > 0 {
		time.Sleep(wire.ClockGrain) // or else an edit of the user's could get the same time
	}
	for _, rejected := range done.Rejected {
		notes = append(notes, patch.Quote(string(rejected.Path))+" was not written to the project: "+rejected.Reason+".")
	}
	return notes, nil
}

func (w *writer) noteEmptied(dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		w.emptied[wire.Path(dir)] = true
	}
}

// changedAt returns the zero time if the project has no such file.
func (w *writer) changedAt(file string) time.Time {
	info, err := os.Lstat(filepath.Join(w.tree.Dir, file))
	if err != nil || info.IsDir() {
		return time.Time{}
	}
	return fsinfo.Changed(info)
}

// finish writes the last changes of a container, and removes the empty directories that the delegate has removed.
func (w *writer) finish(ctx context.Context, l *link.Link) error {
	notes, err := w.write()
	for _, note := range notes {
		w.set.Notify(note)
	}
	if err != nil {
		return err
	}
	entries, err := w.survey(ctx, l, wire.Survey{Paths: slices.Sorted(maps.Keys(w.emptied))})
	root, errRoot := os.OpenRoot(w.tree.Dir)
	if errRoot != nil {
		return errRoot
	}
	defer root.Close()
	for _, entry := range slices.Backward(entries) {
		info, _ := root.Lstat(string(entry.Path))
		if entry.Type == wire.Missing && w.emptied[entry.Path] && info != nil && info.IsDir() {
			_ = root.Remove(string(entry.Path)) // one that still has a file stays
		}
	}
	clear(w.emptied)
	return err
}

// outdated names a file that the user has changed since the view was made, or returns "".
// Hidden and ignored files do not count, since a development server may write them without end.
func (w *writer) outdated() string {
	if w.diverged {
		return "the project does not have a file as the delegate left it"
	}
	if _, err := w.tree.Scanner.All(); err != nil || !w.tree.Scanner.ChangedSince(w.checked) {
		return "" // the check of the masks reports a failure
	}
	w.checked = time.Now()
	now := w.tree.Scanner.Listing()
	ignores := repo.NewIgnores(w.tree.Dir, nil)
	for _, files := range []iter.Seq[string]{now.Files, w.origin.Gone(now), maps.Keys(w.written)} {
		for file := range files {
			if !inGit(file) && w.changedByUser(file) && !w.tree.Hides(wire.Path(file)) && !ignores.Ignored(file, false) {
				return patch.Quote(file) + " changed in the project"
			}
		}
	}
	return ""
}

func (w *writer) changedByUser(file string) bool {
	changed := w.changedAt(file)
	if written, found := w.written[file]; found {
		return !changed.Equal(written)
	}
	return changed.IsZero() || changed.After(w.since) || !w.origin.HasFile(file)
}

// saveReplaced removes a layer that keeps nothing for an undo. If something was not written, a command may have counted on it,
// as one does that removes files after it has packed them. The files that it replaced are then saved.
func (w *writer) saveReplaced() error {
	review, err := w.layer.WrittenBy(w.name)
	allWritten := err == nil && !w.rejected && len(review.Withheld) == 0
	if allWritten {
		return nil
	}
	kept, err := changes.LayersAt(w.set.Host.Env, w.layer.Dir).Remove()
	if kept != "" {
		w.set.Notify("Since not everything could be written, the files that were replaced or removed are kept in " + kept +
			", which is yours to delete.")
	}
	return err
}
