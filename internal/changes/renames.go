package changes

import (
	"cmp"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

const (
	renameSimilarity = 50
	// maxComparedBytes bounds the search for files that were renamed and also edited.
	maxComparedBytes = 64 << 20
)

// renames tells which deleted files have become which new ones, by their content.
type renames struct{ Objects }

// pair turns files into changes, in which a deletion and an addition with like content are one rename.
func (r renames) pair(files []File) ([]Change, error) {
	changes := make([]Change, 0, len(files))
	var deleted []File
	for _, f := range files {
		change := Change{Path: f.Path, Status: statusOf(f), files: []File{f}}
		if change.Status == Deleted {
			deleted = append(deleted, f)
		}
		changes = append(changes, change)
	}
	moved := map[File]bool{}
	pairIdentical(changes, deleted, moved)
	if err := r.pairSimilar(changes, deleted, moved); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Status == Deleted && moved[c.first()] }), nil
}

func statusOf(f File) Status {
	switch {
	case f.Conflict:
		return Conflict
	case f.Base.Mode == patch.Absent:
		return Added
	case f.Ours.Mode == patch.Absent:
		return Deleted
	}
	return Modified
}

// renameFrom turns an addition into a rename.
func (c *Change) renameFrom(from File) {
	c.Status = Renamed
	c.From = from.Path
	c.files = []File{from, c.last()}
}

// pairIdentical makes a rename of each addition whose content a deleted file had, and marks that file as moved.
func pairIdentical(changes []Change, deleted []File, moved map[File]bool) {
	identical := map[Version][]File{}
	for _, f := range deleted {
		base := f.Base.withoutExecutable()
		identical[base] = append(identical[base], f)
	}
	for i, change := range changes {
		ours := change.last().Ours.withoutExecutable()
		if change.Status != Added || len(identical[ours]) == 0 {
			continue
		}
		from := identical[ours][0]
		identical[ours] = identical[ours][1:]
		changes[i].renameFrom(from)
		moved[from] = true
	}
}

// pairSimilar does the same for files that were also edited, for as long as its budget lasts.
func (r renames) pairSimilar(changes []Change, deleted []File, moved map[File]bool) error {
	budget := maxComparedBytes
	for i, change := range changes {
		deleted = slices.DeleteFunc(deleted, func(f File) bool { return moved[f] || !f.Base.Mode.IsFile() })
		if len(deleted) == 0 || budget <= 0 {
			break
		}
		if change.Status != Added || !change.last().Ours.Mode.IsFile() {
			continue
		}
		from, err := r.mostLike(change.last(), deleted, &budget)
		if err != nil {
			return err
		}
		if from != nil {
			changes[i].renameFrom(*from)
			moved[*from] = true
		}
	}
	return nil
}

// mostLike returns the first of the deleted files that are most like the added one, or nil if none is like enough.
func (r renames) mostLike(added File, deleted []File, budget *int) (best *File, _ error) {
	const costOfOpening = 16 << 10
	after, err := r.content(added.Ours)
	if err != nil {
		return nil, err
	}
	needed := renameSimilarity
	for i := range deleted {
		if *budget <= 0 {
			break
		}
		before, err := r.content(deleted[i].Base)
		if err != nil {
			return nil, err
		}
		*budget -= len(before) + len(after) + costOfOpening
		if score := patch.Similarity(before, after); score >= needed {
			best = &deleted[i]
			needed = score + 1
		}
	}
	return best, nil
}

func (v Version) withoutExecutable() Version {
	if v.Mode == patch.Executable {
		v.Mode = patch.Regular
	}
	return v
}

// destinations returns, for each deleted file that has one, which of others holds its content or most of it.
func (r renames) destinations(deleted, others []File) (map[wire.Path]wire.Path, error) {
	found := map[wire.Path]wire.Path{}
	if len(deleted) == 0 || len(others) == 0 {
		return found, nil
	}
	files := slices.Clone(deleted)
	empty := map[string]wire.Path{}
	for _, f := range others {
		switch {
		case f.Ours.Mode == patch.Absent:
			continue
		case r.size(f.Ours) == 0:
			empty[path.Base(string(f.Path))] = f.Path
		default:
			files = append(files, File{Path: f.Path, Ours: f.Ours})
		}
	}
	// An empty file, such as __init__.py, has only its name to go by.
	for _, f := range deleted {
		if to := empty[path.Base(string(f.Path))]; to != "" && r.size(f.Base) == 0 {
			found[f.Path] = to
		}
	}
	paired, err := r.pair(files)
	for _, change := range paired {
		if change.Status == Renamed {
			found[change.From] = change.Path
		}
	}
	return found, err
}

// halfMoves returns the reason to withhold each deletion whose content went to a place that is not applied with it.
func (r renames) halfMoves(chosen []Change, unapplied []File) (map[wire.Path]string, error) {
	var deleted []File
	for _, change := range chosen {
		if change.Status == Deleted {
			deleted = append(deleted, change.first())
		}
	}
	destinations, err := r.destinations(deleted, unapplied)
	reasons := map[wire.Path]string{}
	for _, f := range deleted {
		if to := cmp.Or(f.MovedTo, destinations[f.Path]); to != "" {
			reasons[f.Path] = "it was moved to " + patch.Quote(string(to)) + ", which is not applied, so it stays"
		}
	}
	return reasons, err
}
