package repo

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/ignore"
)

// Checkout returns what a checkout of the commit would write or remove in the work tree, as it would be there.
// Present lists the files that may be removed if the commit lacks them, by their paths from the root.
// Submodules, files with a filter, and those that a sparse checkout leaves out stay as they are.
func (s *Snapshot) Checkout(e env.Env, present []string) (files []File, _ error) {
	conversions := s.repo.Conversions(e, nil)
	index, err := s.repo.Index()
	if err != nil {
		return nil, err
	}
	var committed []entry
	isCommitted := map[string]bool{}
	err = s.differences("", s.root(), entry{}, func(file, _ entry) {
		committed = append(committed, file)
		isCommitted[file.path] = true
	})
	if err != nil {
		return nil, err
	}
	ignoredEverywhere := ignore.Rules{}.With("", conversions.settings.UserFile(e, "core.excludesfile", "ignore"))
	for _, file := range present {
		isIgnored := ignoredEverywhere.Covers(file, false) && !index.Has(file)
		if !isCommitted[file] && !isIgnored && !s.InSubmodule(file) {
			files = append(files, File{Path: file})
		}
	}
	indexInfo, _ := os.Stat(filepath.Join(s.repo.GitDir, "index")) // without one, every file is read
	for _, listed := range committed {
		full := filepath.Join(s.repo.Root, filepath.FromSlash(listed.path))
		info, _ := os.Lstat(full)
		if listed.mode == submoduleMode || !filepath.IsLocal(listed.path) || index.vouchesFor(listed, info, indexInfo) {
			continue
		}
		conversion := conversions.For(listed.path)
		if conversion.Unsupported != "" {
			continue
		}
		file, err := s.File(listed.path)
		if err != nil {
			return nil, err
		}
		if !conversion.matches(file, full, info) {
			if file.Mode != symlinkMode {
				file.Content = conversion.ToWorkTree(file.Content)
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// Uncommitted returns the files in which a work tree differs from its commit, by their paths from the root.
// Of new files it has only those below dir. It returns none if there is no commit that can be read.
func Uncommitted(e env.Env, dir string) (paths []string) {
	r, found := Find(dir)
	if !found || r.GitDir == "" {
		return nil
	}
	head, err := r.Snapshot(r.Head())
	if err != nil {
		return nil
	}
	below, _ := filepath.Rel(r.Root, dir) // dir lies in the root
	var present []string
	for file := range Unignored(dir) {
		present = append(present, filepath.ToSlash(filepath.Join(below, file)))
	}
	differing, _ := head.Checkout(e, present)
	for _, file := range differing {
		paths = append(paths, file.Path)
	}
	return paths
}

// vouchesFor reports whether the index shows that a committed file need not be read: it is unchanged, or left out on purpose.
// Info describes the file, and may be nil.
func (i *Index) vouchesFor(committed entry, info, indexInfo fs.FileInfo) bool {
	at, isListed := i.search(committed.path)
	if !isListed {
		return info == nil && i.Has(committed.path) // a sparse index has its whole directory
	}
	staged := i.entries[at]
	if info == nil {
		return staged.furtherFlags&skipWorktreeFlag != 0
	}
	number := func(offset int) int64 { return int64(binary.BigEndian.Uint32([]byte(staged.stat[offset:]))) }
	const changedAt, sizeAt = 0, 36
	changed := fsinfo.Changed(info)
	isAsStaged := changed.Equal(time.Unix(number(changedAt), number(changedAt+4))) && info.Size() == number(sizeAt)
	// A file that changed as the index was written may have changed again within the same tick.
	return staged.id == committed.id && staged.mode == committed.mode && isAsStaged && changed.Before(indexInfo.ModTime())
}

// matches reports whether the work tree has a committed file. Info describes what stands at its full path, and may be nil.
func (c Conversion) matches(committed File, full string, info fs.FileInfo) bool {
	if info == nil {
		return false
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(full)
		return committed.Mode == symlinkMode && filepath.ToSlash(target) == committed.Content
	}
	content, err := fsinfo.ReadFile(full, maxObject)
	hasMode := !c.KeepsModes || committed.Mode == usualMode(uint32(info.Mode().Perm()))
	return err == nil && hasMode && c.ToCommit(string(content), committed.Content) == committed.Content
}
