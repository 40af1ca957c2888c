package stage

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// Generated returns the ignored files of the user's that the delegate has made again, in mode staged.
func (s *Set) Generated(ctx context.Context, l *link.Link) (changes.Generated, error) {
	st := s.stages[0]
	if err := st.record(ctx, l, time.Now()); err != nil {
		return changes.Generated{}, err
	}
	project, err := os.OpenRoot(st.tree.Dir)
	if err != nil {
		return changes.Generated{}, err
	}
	defer project.Close()
	remade := st.remade(project)
	taken := min(len(remade), changes.MaxGeneratedFiles)
	entries, err := st.survey(ctx, l, wire.Survey{Paths: remade[:taken], Times: true})
	if err != nil || len(entries) == 0 {
		return changes.Generated{}, err
	}
	edited, errEdited := st.editedHere(ctx, l)
	files, err := st.download(ctx, l, entries)
	for _, file := range remade[taken:] {
		files = append(files, patch.File{Path: string(file)})
	}
	isAsUsers := func(file patch.File) bool {
		info, err := project.Lstat(file.Path)
		if err != nil || !fsinfo.IsFile(info.Mode()) || info.Size() != int64(len(file.Content)) || !file.Mode.IsFile() {
			return err != nil && file.Mode == patch.Absent
		}
		content, err := project.ReadFile(file.Path)
		return err == nil && string(content) == file.Content
	}
	generated := changes.Generated{Files: slices.DeleteFunc(files, isAsUsers), Order: map[string]int64{}}
	for _, entry := range slices.Concat(entries, edited) {
		generated.Order[string(entry.Path)] = entry.Changed
	}
	return generated, errors.Join(errEdited, err)
}

// editedHere returns the changes for review that were made in this container. The others have the time of its start.
func (st *stage) editedHere(ctx context.Context, l *link.Link) ([]wire.Entry, error) {
	var paths []wire.Path
	for _, f := range st.recorder.Under(".") {
		if f.Pending() && f.Ours != st.startedWith[f.Path] {
			paths = append(paths, f.Path)
		}
	}
	return st.survey(ctx, l, wire.Survey{Paths: paths, Times: true})
}

// remade lists the private files that the user has too, or that lie among such files of the user's.
func (st *stage) remade(project *os.Root) (paths []wire.Path) {
	kindOf := func(file string) string { return path.Dir(file) + "/*" + path.Ext(file) }
	hasKind := map[string]bool{}
	var others []string
	for root, files := range st.private.roots {
		_, errRoot := project.Lstat(root)
		for file := range files {
			switch {
			case !changes.MayBeGenerated(file) || st.tree.Hides(wire.Path(file)):
			case errRoot == nil:
				paths = append(paths, wire.Path(file))
				hasKind[kindOf(file)] = true
			default:
				others = append(others, file)
			}
		}
	}
	for _, file := range others {
		if hasKind[kindOf(file)] {
			paths = append(paths, wire.Path(file))
		}
	}
	slices.Sort(paths)
	return paths
}

// download returns the files at the entries' paths. What it cannot have is absent.
func (st *stage) download(ctx context.Context, l *link.Link, entries []wire.Entry) (files []patch.File, _ error) {
	room := int64(changes.MaxGenerated)
	var wanted []wire.Path
	modeOf := map[wire.Path]patch.Mode{}
	for _, entry := range entries {
		if entry.Type == wire.Directory {
			continue
		}
		if problem(entry, room) != "" {
			files = append(files, patch.File{Path: string(entry.Path)})
			continue
		}
		room -= entry.Size
		wanted = append(wanted, entry.Path)
		modeOf[entry.Path] = modes[entry.Type]
	}
	unread := &io.LimitedReader{N: 2 * changes.MaxGenerated}
	for _, batch := range batches(wanted) {
		err := l.Stream(ctx, wire.Request{Fetch: &wire.Fetch{Root: st.root(), Paths: batch}}, func(r io.Reader) error {
			unread.R = r
			archive := tar.NewReader(unread)
			for _, file := range batch {
				if _, err := archive.Next(); err != nil {
					return err
				}
				content, err := io.ReadAll(io.LimitReader(archive, changes.MaxFile))
				if err != nil {
					return err
				}
				files = append(files, patch.File{Path: string(file), Mode: modeOf[file], Content: string(content)})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
