package stage

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/wire"
)

// A candidate is a path that may differ from the project.
type candidate struct {
	path wire.Path
	// isNew is set if the view certainly had no such file of the project's.
	isNew   bool
	private bool
	// original is the version that the view had, if that is known.
	original changes.Version
	// fetchOriginal, if set, stores that version's content.
	fetchOriginal func() (changes.Version, error)
}

// findings is what a view has found since the last record.
type findings struct {
	candidates []candidate
	// forgotten lists entries that the record no longer needs.
	forgotten []wire.Path
	private   *privateFiles
	// arrivals lists the private files that have just changed.
	arrivals func() ([]wire.Entry, error)
}

// record saves to the layer what has changed in the container, up to a time.
func (st *stage) record(ctx context.Context, l *link.Link, until time.Time) error {
	if st.view.unchanged(until) {
		return nil
	}
	err := st.recorder.Record(func() (changes.Observation, error) { return st.observe(ctx, l) })
	st.recorded = err == nil
	return err
}

func (st *stage) observe(ctx context.Context, l *link.Link) (changes.Observation, error) {
	found, err := st.view.find(ctx, l)
	if err != nil {
		return changes.Observation{}, err
	}
	if len(found.candidates) > changes.MaxFiles {
		return changes.Observation{}, changes.ErrTooManyFiles
	}
	st.private = found.private
	touches, err := st.inspect(ctx, l, found.candidates)
	for _, file := range found.forgotten {
		touches = append(touches, changes.Touch{Path: file, New: true})
	}
	arrivals := func(wanted changes.Wanted) ([]changes.Touch, error) { return st.arrivals(ctx, l, found, wanted) }
	return changes.Observation{Touches: touches, Unlisted: found.private.summary(), Arrivals: arrivals}, err
}

// arrivals stores the private files that are wanted.
func (st *stage) arrivals(ctx context.Context, l *link.Link, found findings, wanted changes.Wanted) ([]changes.Touch, error) {
	fresh, err := found.arrivals()
	if err != nil {
		return nil, err
	}
	paths := map[wire.Path]bool{}
	for _, entry := range fresh {
		if wanted(entry.Path, entry.Size, true) {
			paths[entry.Path] = true
		}
	}
	for _, files := range found.private.roots {
		for file, size := range files {
			if wanted(wire.Path(file), size, false) {
				paths[wire.Path(file)] = true
			}
		}
	}
	var chosen []candidate
	for _, file := range slices.Sorted(maps.Keys(paths)) {
		chosen = append(chosen, candidate{path: file})
	}
	arrived, err := st.inspect(ctx, l, chosen)
	return slices.DeleteFunc(arrived, func(t changes.Touch) bool { return t.Ours.Mode == patch.Absent && t.Problem == "" }), err
}

var modes = map[wire.Type]patch.Mode{wire.File: patch.Regular, wire.Executable: patch.Executable, wire.Link: patch.Symlink}

// inspect learns what stands at each path, and stores its content.
func (st *stage) inspect(ctx context.Context, l *link.Link, candidates []candidate) ([]changes.Touch, error) {
	paths := make([]wire.Path, len(candidates))
	for i, c := range candidates {
		paths[i] = c.path
	}
	entries, err := st.survey(ctx, l, wire.Survey{Paths: paths})
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(entries, paths, func(e wire.Entry, p wire.Path) bool { return e.Path == p }) {
		return nil, link.ErrLost
	}
	touches := make([]changes.Touch, len(entries))
	room := st.set.Policy.Limits.Disk
	var wanted []wire.Entry
	for i, entry := range entries {
		c := candidates[i]
		// The project's file at a hidden path was never in the view, and must not be read now.
		touch := changes.Touch{Path: c.path, New: c.isNew || st.tree.Hides(c.path), Private: c.private, Original: c.original}
		touch.FetchOriginal = c.fetchOriginal
		if entry.Type == wire.Missing || entry.Type == wire.Directory {
			touch.Private = c.private && !touch.New
			touches[i] = touch
			continue
		}
		touch.Size = entry.Size
		touch.Perm = entry.Perm & 0o700
		touch.Problem = problem(entry, room)
		if touch.Problem == "" {
			room -= entry.Size
			wanted = append(wanted, entry)
		}
		touches[i] = touch
	}
	versions, err := st.fetch(ctx, l, wanted)
	for i := range touches {
		touch := &touches[i]
		touch.Ours = versions[touch.Path]
		switch {
		case touch.Problem != "":
		case touch.Ours.Mode != modes[entries[i].Type]:
			touch.Problem = "it was being written"
		case touch.Ours.Mode != patch.Absent && !touch.Private && st.tree.Hides(touch.Path):
			touch.Problem = changes.Hidden
		}
	}
	return touches, err
}

// problem says why a file's content cannot be stored, or returns "".
func problem(entry wire.Entry, room int64) string {
	switch {
	case entry.Type == wire.Unreadable:
		return "it cannot be read"
	case modes[entry.Type] == patch.Absent:
		return "a socket, FIFO or device"
	case entry.Size > changes.MaxFile || entry.Size < 0:
		return "over the limit of 64 MiB for one file"
	case entry.Size > room:
		return "it lies past limits.disk"
	}
	return ""
}

// fetch stores the content of entries. It passes over one that is no longer as it was surveyed.
func (st *stage) fetch(ctx context.Context, l *link.Link, entries []wire.Entry) (map[wire.Path]changes.Version, error) {
	versions := map[wire.Path]changes.Version{}
	var paths []wire.Path
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	for _, batch := range batches(paths) {
		request := wire.Request{Fetch: &wire.Fetch{Root: st.root(), Paths: batch}}
		store := func(r io.Reader) error { return st.store(tar.NewReader(r), entries[:len(batch)], versions) }
		err := l.Stream(ctx, request, store)
		if err != nil {
			return versions, err
		}
		entries = entries[len(batch):]
	}
	return versions, nil
}

// store reads an archive that has one member for each entry.
func (st *stage) store(archive *tar.Reader, entries []wire.Entry, versions map[wire.Path]changes.Version) error {
	for _, entry := range entries {
		header, err := archive.Next()
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || header.Size != entry.Size {
			continue
		}
		versions[entry.Path], err = st.layer.Objects().Store(modes[entry.Type], archive)
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreValues mends the files that a command has just rewritten with marks in place of their secret values.
// It returns a note on each that has a mark for which the file had no value.
func (st *stage) restoreValues(ctx context.Context, l *link.Link) (notes []string, _ error) {
	var mended []changes.Marked
	for _, file := range st.recorder.TakeMarked() {
		restored := st.set.Project.Masker.Restore(file.Content, file.Base, file.Previous)
		if mark := secrets.NewMark(restored, file.Base); mark != "" {
			const note = "%s has the mark %s, and had no such value, so it cannot be applied until that is gone."
			notes = append(notes, fmt.Sprintf(note, patch.Quote(file.Path), mark))
		}
		if restored != file.Content {
			file.Content = restored
			mended = append(mended, file)
		}
	}
	if len(mended) == 0 {
		return notes, nil
	}
	write := func(archive *tar.Writer) error { return changes.PackMarked(archive, mended) }
	if err := l.Unpack(ctx, wire.Unpack{Root: st.root()}, write); err != nil {
		return notes, err
	}
	err := st.record(ctx, l, time.Now())
	st.recorder.TakeMarked() // those are in the notes already
	return notes, err
}
