package changes

import (
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
)

const (
	renameSimilarity = 50
	// maxComparedBytes bounds the search for files that were renamed and also edited.
	maxComparedBytes = 64 << 20
)

// pair turns files into changes, in which a deletion and an addition with like content are one rename.
func (l Layer) pair(files []File) ([]Change, error) {
	var changes []Change
	var deleted []File
	for _, f := range files {
		change := Change{Path: f.Path, Status: Modified, files: []File{f}}
		switch {
		case f.Conflict:
			change.Status = Conflict
		case f.Base.Mode == patch.Absent:
			change.Status = Added
		case f.Ours.Mode == patch.Absent:
			change.Status, deleted = Deleted, append(deleted, f)
		}
		changes = append(changes, change)
	}
	moved := map[File]bool{}
	rename := func(change *Change, from File) {
		moved[from] = true
		change.Status, change.From, change.files = Renamed, from.Path, []File{from, change.files[0]}
	}
	identical := map[Version][]File{}
	for _, f := range deleted {
		identical[f.Base.withoutExecutable()] = append(identical[f.Base.withoutExecutable()], f)
	}
	for i, change := range changes {
		if ours := change.files[0].Ours.withoutExecutable(); change.Status == Added && len(identical[ours]) > 0 {
			rename(&changes[i], identical[ours][0])
			identical[ours] = identical[ours][1:]
		}
	}
	budget := maxComparedBytes
	for i, change := range changes {
		deleted = slices.DeleteFunc(deleted, func(f File) bool { return moved[f] || !f.Base.Mode.IsFile() })
		if len(deleted) == 0 || budget <= 0 {
			break
		}
		if change.Status != Added || !change.files[0].Ours.Mode.IsFile() {
			continue
		}
		from, err := l.mostLike(change.files[0], deleted, &budget)
		if err != nil {
			return nil, err
		} else if from != nil {
			rename(&changes[i], *from)
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Status == Deleted && moved[c.files[0]] }), nil
}

func (l Layer) mostLike(added File, deleted []File, budget *int) (best *File, err error) {
	const costOfOpening = 16 << 10
	after, err := l.content(added.Ours)
	for i, needed := 0, renameSimilarity; i < len(deleted) && err == nil && *budget > 0; i++ {
		var before string
		before, err = l.content(deleted[i].Base)
		*budget -= len(before) + len(after) + costOfOpening
		if score := patch.Similarity(before, after); score >= needed {
			best, needed = &deleted[i], score+1
		}
	}
	return best, err
}

func (v Version) withoutExecutable() Version {
	if v.Mode == patch.Executable {
		v.Mode = patch.Regular
	}
	return v
}
