package changes

import (
	"archive/tar"
	"cmp"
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
			case f.Aside, f.Met:
				continue
			case f.Ours.Mode == patch.Absent:
				removals = append(removals, step{Path: f.Path})
			default:
				writes = append(writes, step{Path: f.Path, After: f.Ours, Perm: f.Perm})
			}
		}
		return l.pack(archive, append(removals, writes...))
	})
}

// Rehearse writes, for the guest's Unpack, just what Apply would do to the project now.
// It leaves out the paths at which the project has a hidden file, of which a merge would hold parts.
func (l Layer) Rehearse(archive *tar.Writer, hides func(wire.Path) bool) error {
	return l.View(func(state *State) error {
		review, err := l.choose(state, nil)
		if err != nil {
			return err
		}
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		defer l.sweep(state)
		steps, err := l.plan(tree, review.Files)
		if err != nil {
			return err
		}
		return l.pack(archive, slices.DeleteFunc(steps, func(s step) bool { return s.From != "" || hides(s.Path) }))
	})
}

func (l Layer) pack(archive *tar.Writer, steps []step) error {
	for _, s := range steps {
		content, err := l.content(s.After)
		if err != nil {
			return err
		}
		perm := withExecutable(cmp.Or(s.Perm, 0o644), s.After.Mode == patch.Executable)
		header := &tar.Header{
			Name:     string(s.Path),
			Typeflag: tar.TypeReg,
			Mode:     int64(perm),
			ModTime:  time.Now(),
			Format:   tar.FormatPAX,
		}
		switch s.After.Mode {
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
		if _, err := archive.Write([]byte(content)); err != nil {
			return err
		}
	}
	return nil
}
