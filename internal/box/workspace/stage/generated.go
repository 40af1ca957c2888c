package stage

import (
	"archive/tar"
	"context"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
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
	entries, err := st.survey(ctx, l, wire.Survey{Paths: st.remade(project)})
	if err != nil {
		return changes.Generated{}, err
	}
	files, err := st.download(ctx, l, entries)
	isAsUsers := func(file patch.File) bool {
		info, err := project.Lstat(file.Path)
		if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(file.Content)) || !file.Mode.IsFile() {
			return err != nil && file.Mode == patch.Absent
		}
		content, err := project.ReadFile(file.Path)
		return err == nil && string(content) == file.Content
	}
	generated := changes.Generated{Files: slices.DeleteFunc(files, isAsUsers), Order: maps.Clone(st.order)}
	maps.Copy(generated.Order, st.private.order)
	return generated, err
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
		if problem(entry, room) != "" || len(wanted) == changes.MaxGeneratedFiles {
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
