package changes

import (
	"archive/tar"
	"cmp"
	"io/fs"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// Restore writes, for the guest's Unpack, what turns a new view of the project into the delegate's. Renew comes first.
func (l Layer) Restore(archive *tar.Writer) error {
	return l.View(func(state *State) error {
		var removals, writes []step
		for _, f := range state.Files {
			switch {
			case f.Blocked, f.InProject:
				continue
			case f.Ours.Mode == patch.Absent:
				removals = append(removals, step{Path: f.Path})
			default:
				writes = append(writes, step{Path: f.Path, After: f.Ours, Perm: f.Perm})
			}
		}
		return l.Objects().pack(archive, append(removals, writes...))
	})
}

// Rehearse writes, for the guest's Unpack, just what Apply would do to the project now, except at the paths to skip.
// Those must include each one at which the project has a hidden file, of which a merge would hold parts.
func (l Layer) Rehearse(archive *tar.Writer, skip func(wire.Path) bool) error {
	return l.View(func(state *State) error {
		review, err := l.reviewer(state).choose(nil)
		if err != nil {
			return err
		}
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		defer l.Objects().sweep(state)
		steps, err := planner{l.Objects(), tree}.plan(review.Files)
		if err != nil {
			return err
		}
		return l.Objects().pack(archive, slices.DeleteFunc(steps, func(s step) bool { return s.From != "" || skip(s.Path) }))
	})
}

func (o Objects) pack(archive *tar.Writer, steps []step) error {
	for _, s := range steps {
		content, err := o.content(s.After)
		if err != nil {
			return err
		}
		if err := packFile(archive, patch.File{Path: string(s.Path), Mode: s.After.Mode, Content: content}, s.Perm); err != nil {
			return err
		}
	}
	return nil
}

// packFile writes one file, or its removal. A zero perm is the usual one.
func packFile(archive *tar.Writer, file patch.File, perm fs.FileMode) error {
	header := &tar.Header{
		Name:     file.Path,
		Typeflag: tar.TypeReg,
		Mode:     int64(withExecutable(cmp.Or(perm, 0o644), file.Mode == patch.Executable)),
		ModTime:  time.Now(),
		Format:   tar.FormatPAX,
	}
	content := file.Content
	switch file.Mode {
	case patch.Absent:
		header.Typeflag = wire.Removal
	case patch.Symlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname = content
		content = ""
	default:
		header.Size = int64(len(content))
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write([]byte(content))
	return err
}

// A Variation makes a rehearsal differ from what an apply would give.
type Variation struct {
	// Without holds the paths whose changes are left out.
	Without map[wire.Path]bool
	// With is written last. A file that is absent there is removed.
	With []patch.File
}

// Write writes, for the guest's Unpack, the variation of a layer's changes, or for an empty Dir of none.
func (v Variation) Write(archive *tar.Writer, l Layer, hides func(wire.Path) bool) error {
	if l.Dir != "" {
		skip := func(file wire.Path) bool { return v.Without[file] || hides(file) }
		if err := l.Rehearse(archive, skip); err != nil {
			return err
		}
	}
	for _, file := range v.With {
		if hides(wire.Path(file.Path)) {
			continue
		}
		if err := packFile(archive, file, 0); err != nil {
			return err
		}
	}
	return nil
}
