package changes

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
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
// It goes through them twice, so that the files which have kept their names find each other first.
func pairIdentical(changes []Change, deleted []File, moved map[File]bool) {
	// A likeness is what two files must have in common.
	type likeness struct {
		version Version
		name    string
	}
	for _, nameOf := range []func(string) string{path.Base, func(string) string { return "" }} {
		identical := map[likeness][]File{}
		for _, f := range deleted {
			if key := (likeness{f.Base.withoutExecutable(), nameOf(string(f.Path))}); !moved[f] {
				identical[key] = append(identical[key], f)
			}
		}
		for i, change := range changes {
			key := likeness{change.last().Ours.withoutExecutable(), nameOf(string(change.Path))}
			if change.Status != Added || len(identical[key]) == 0 {
				continue
			}
			from := identical[key][0]
			identical[key] = identical[key][1:]
			changes[i].renameFrom(from)
			moved[from] = true
		}
	}
}

// maxComparedBytes bounds the content of the deleted files, and again of the added ones, that is searched for renames.
const maxComparedBytes = 256 << 20

// pairSimilar does the same for files that were also edited.
func (r renames) pairSimilar(changes []Change, deleted []File, moved map[File]bool) error {
	deleted = slices.DeleteFunc(deleted, func(f File) bool { return moved[f] || !f.Base.Mode.IsFile() })
	var added []*Change
	var sources, targets []File
	for i, change := range changes {
		if change.Status == Added && change.last().Ours.Mode.IsFile() {
			added = append(added, &changes[i])
			targets = append(targets, change.last())
		}
	}
	if len(deleted) == 0 || len(added) == 0 {
		return nil
	}
	for _, f := range deleted {
		sources = append(sources, File{Path: f.Path, Ours: f.Base})
	}
	before, errBefore := r.prints(sources)
	after, errAfter := r.prints(targets)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	for to, from := range patch.Renames(before, after) {
		added[to].renameFrom(deleted[from])
		moved[deleted[from]] = true
	}
	return nil
}

// prints reads the first of the files, for as long as they are within the limit.
func (r renames) prints(files []File) (all []patch.Fingerprint, _ error) {
	room := maxComparedBytes
	for _, f := range files {
		file, err := r.file(f.Path, f.Ours)
		room -= len(file.Content)
		if err != nil || room < 0 {
			return all, err
		}
		all = append(all, patch.FingerprintOf(file))
	}
	return all, nil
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
