package land

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/wire"
)

// A merge is the changes of several sessions, joined in memory in the order in which they would be written.
type merge struct {
	// members has those that fit, and refusals says why the others do not.
	members  []*member
	refusals []Refusal
	// files has each changed path, which is absolute here.
	files map[string]mergedFile
	// filled has the directories above the files that are written, each with a session that writes one.
	filled map[string]*member
	// written has what each session leaves at its paths, once those before it have landed.
	written map[*member][]patch.File
}

// A mergedFile is what stands at a path before and after all of a merge, and the last session that has changed it.
type mergedFile struct {
	before, after patch.File
	by            *member
}

func mergeAll(members []*member) *merge {
	all := &merge{files: map[string]mergedFile{}, filled: map[string]*member{}, written: map[*member][]patch.File{}}
	for _, m := range members {
		all.add(m)
	}
	return all
}

// full returns the absolute path of one of a session's files.
func (m *member) full(file string) string {
	return filepath.Join(m.offer.Project, filepath.FromSlash(file))
}

// add takes all of a session's changes, or none.
func (all *merge) add(m *member) {
	conflicts := map[wire.Path]string{}
	var other *member
	var joined []patch.File
	for _, f := range m.files {
		file, conflict, with := all.join(m, f)
		joined = append(joined, file)
		if conflict != "" {
			conflicts[wire.Path(file.Path)] = conflict
			other = cmp.Or(other, with)
		}
	}
	if len(conflicts) > 0 {
		all.refusals = append(all.refusals, refusedForConflicts(m, other, conflicts))
		return
	}
	all.members = append(all.members, m)
	all.written[m] = joined
	for i, file := range joined {
		full := m.full(file.Path)
		merged, isKnown := all.files[full]
		if !isKnown {
			merged.before = m.files[i].Current
		}
		all.files[full] = mergedFile{before: merged.before, after: file, by: m}
		for dir := filepath.Dir(full); file.Mode != patch.Absent && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			all.filled[dir] = m
		}
	}
}

// join returns what becomes of one file. For a conflict it says why, and with which earlier session, if any.
func (all *merge) join(m *member, f changes.Offered) (_ patch.File, conflict string, with *member) {
	full := m.full(f.Ours.Path)
	earlier, isChanged := all.files[full]
	// An earlier session may have made the change fit. It cannot lift what bars a file from a commit, such as a key.
	if f.Conflict != "" && (!isChanged || f.HasNoBase || m.isBeyondRepair) {
		return f.Ours, f.Conflict, nil
	}
	if f.Ours.Mode != patch.Absent {
		if other := all.filled[full]; other != nil {
			return f.Ours, "the other session has a directory there", other
		}
		for dir := filepath.Dir(full); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if above := all.files[dir]; above.after.Mode != patch.Absent && !m.removes(dir) {
				return f.Ours, "the other session has a file in place of its directory", above.by
			}
		}
	}
	if !isChanged {
		joined, conflict := patch.Join(f.Base, f.Ours, f.Current)
		return joined, conflict, nil
	}
	joined, conflict := patch.Join(f.Base, f.Ours, earlier.after)
	if conflict != "" {
		conflict = "both change it, and the changes do not fit together"
	}
	return joined, conflict, earlier.by
}

// removes reports whether a session deletes the file at an absolute path.
func (m *member) removes(full string) bool {
	return slices.ContainsFunc(m.files, func(f changes.Offered) bool {
		return f.Ours.Mode == patch.Absent && m.full(f.Ours.Path) == full
	})
}

// from returns a file with its path from a directory, and whether it lies in there.
func from(dir, full string, file patch.File) (patch.File, bool) {
	relative, err := filepath.Rel(dir, full)
	file.Path = filepath.ToSlash(relative)
	return file, err == nil && filepath.IsLocal(relative)
}

// submission returns the merged changes in a directory, for a check there. ToWorkTree may convert a file for that.
func (all *merge) submission(dir string, toWorkTree func(full string, file patch.File) patch.File) (work verdict.Submission) {
	for _, full := range slices.Sorted(maps.Keys(all.files)) {
		before, isInside := from(dir, full, toWorkTree(full, all.files[full].before))
		after, _ := from(dir, full, toWorkTree(full, all.files[full].after))
		if isInside && !before.Equal(after) {
			work.Edits = append(work.Edits, changes.Edit{Path: after.Path, Before: before, After: after})
		}
	}
	generated := map[string]patch.File{}
	work.Generated.Order = map[string]int64{}
	for _, m := range all.members {
		inDir := func(name string) string {
			file, _ := from(dir, m.full(name), patch.File{})
			return file.Path
		}
		for _, own := range m.offer.Generated.Files {
			if file, isInside := from(dir, m.full(own.Path), own); isInside {
				generated[file.Path] = joinGenerated(m.full(own.Path), file, generated[file.Path])
			}
		}
		for name, order := range m.offer.Generated.Order {
			work.Generated.Order[inDir(name)] = order
		}
		for _, name := range m.offer.Edited {
			work.Edited = append(work.Edited, inDir(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(generated)) {
		work.Generated.Files = append(work.Generated.Files, generated[name])
	}
	return work
}

// joinGenerated merges two delegates' versions of an ignored file, or else takes the later. Each has made it from the user's.
func joinGenerated(full string, later, earlier patch.File) patch.File {
	if earlier.Path == "" {
		return later
	}
	original, _ := fsinfo.ReadFile(full, changes.MaxFile) // without it there is a conflict
	joined, _ := patch.Join(patch.File{Mode: later.Mode, Content: string(original)}, later, earlier)
	return joined
}
