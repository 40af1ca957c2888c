package changes

import (
	"archive/tar"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/wire"
)

// Restore writes, for the guest's Unpack, all that a new copy of the project needs to become the delegate's again.
// It forgets the files that were applied, so that the delegate sees the user's later edits to them.
func (l Layer) Restore(archive *tar.Writer) error {
	return l.Update(func(state *State) error {
		state.Files = slices.DeleteFunc(state.Files, func(f File) bool { return !f.Pending() && !f.Private || f.Problem != "" })
		var removals, writes []step
		for _, f := range state.Files {
			if f.Ours.Mode == patch.Absent {
				removals = append(removals, step{Path: f.Path})
			} else {
				writes = append(writes, step{Path: f.Path, After: f.Ours})
			}
		}
		return l.pack(archive, append(removals, writes...))
	})
}

// Rehearse writes, for the guest's Unpack, just what Apply would do to the project now.
func (l Layer) Rehearse(archive *tar.Writer) error {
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
		return l.pack(archive, steps)
	})
}

func (l Layer) pack(archive *tar.Writer, steps []step) error {
	for _, s := range steps {
		content, err := l.content(s.After)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: string(s.Path), Typeflag: tar.TypeReg, Mode: int64(s.After.Mode & 0o777), ModTime: time.Now(), Format: tar.FormatPAX}
		switch s.After.Mode {
		case patch.Absent:
			header.Typeflag = wire.Removal
		case patch.Symlink:
			header.Typeflag, header.Linkname, content = tar.TypeSymlink, content, ""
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
