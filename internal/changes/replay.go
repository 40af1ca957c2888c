package changes

import (
	"archive/tar"
	"cmp"
	"io/fs"
	"path"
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
		return l.Objects().pack(archive, ".", append(removals, writes...))
	})
}

// rehearse writes, for the guest's Unpack, just what Apply would do to the project now, except at the paths to skip.
// Those must include each one at which the project has a hidden file, of which a merge would hold parts.
// The archive has the project in the directory below.
func (l Layer) rehearse(archive *tar.Writer, below string, skip func(wire.Path) bool) error {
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
		isSkipped := func(s step) bool { return s.From != "" || skip(wire.Path(path.Join(below, string(s.Path)))) }
		return l.Objects().pack(archive, below, slices.DeleteFunc(steps, isSkipped))
	})
}

func (o Objects) pack(archive *tar.Writer, dir string, steps []step) error {
	for _, s := range steps {
		content, err := o.content(s.After)
		if err != nil {
			return err
		}
		file := patch.File{Path: path.Join(dir, string(s.Path)), Mode: s.After.Mode, Content: content}
		if err := packFile(archive, file, s.Perm); err != nil {
			return err
		}
	}
	return nil
}

// packFile writes one file, or its removal. A zero perm is the usual one.
func packFile(archive *tar.Writer, file patch.File, perm fs.FileMode) error {
	return packFileAt(archive, file, perm, time.Now())
}

func packFileAt(archive *tar.Writer, file patch.File, perm fs.FileMode, modified time.Time) error {
	header := &tar.Header{
		Name:     file.Path,
		Typeflag: tar.TypeReg,
		Mode:     int64(withExecutable(cmp.Or(perm, 0o644), file.Mode == patch.Executable)),
		ModTime:  modified,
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

// A Variation makes a rehearsal differ from what an apply would give. Its paths start at the rehearsal's directory.
type Variation struct {
	// Below is where the layer's project lies in that. It is empty or "." if they are the same.
	Below string
	// Generated is written first, and as older than any source, so that a build tool makes it again if it can.
	Generated []patch.File
	// Without holds the paths whose changes are left out.
	Without map[wire.Path]bool
	// With is written last. A file that is absent there is removed.
	With []patch.File
}

// Write writes, for the guest's Unpack, the variation of a layer's changes, or for an empty Dir of none.
func (v Variation) Write(archive *tar.Writer, l Layer, hides func(wire.Path) bool) error {
	packAll := func(files []patch.File, modified time.Time) error {
		for _, file := range files {
			if hides(wire.Path(file.Path)) {
				continue
			}
			if err := packFileAt(archive, file, 0, modified); err != nil {
				return err
			}
		}
		return nil
	}
	if err := packAll(v.Generated, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)); err != nil {
		return err
	}
	if l.Dir != "" {
		skip := func(file wire.Path) bool { return v.Without[file] || hides(file) }
		if err := l.rehearse(archive, v.Below, skip); err != nil {
			return err
		}
	}
	return packAll(v.With, time.Now())
}
