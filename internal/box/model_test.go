package box

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
)

// A stagingModel knows a session's changes from nothing but snapshots of the project and of the delegate's view.
// No two lines are alike, so a merge is a matter of sets. A file that is missing is "". It holds three invariants:
// no byte of the user's is lost, a delegate starts from the project plus its unapplied changes, and apply writes what was shown.
type stagingModel struct {
	t      *testing.T
	staged map[string]stagedFile
	// contested holds what the user has changed during this delegation. A staged path that meets one is unknown:
	// it may be a conflict, and only the first invariant is checked for it.
	contested, unknown map[string]bool
	// removed holds "path line" for each line that the delegate has taken out of a file.
	removed map[string]bool
	// halfMoved holds the files that the delegate has moved to an ignored place.
	halfMoved map[string]bool
	// reviewed is set after the first review. From then on unseen holds what has changed since it was shown,
	// and mayBeStale is set unless the last thing that happened was a review of all.
	reviewed, mayBeStale bool
	unseen               map[string]bool
	past                 []modelApply
}

type stagedFile struct{ base, ours string }

type modelApply struct {
	before, after Files
	staged        map[string]stagedFile
	unknown       map[string]bool
}

func newStagingModel(t *testing.T) *stagingModel {
	return &stagingModel{t: t, staged: map[string]stagedFile{}, unknown: map[string]bool{}, removed: map[string]bool{}, halfMoved: map[string]bool{}, unseen: map[string]bool{}}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// differing returns the paths, apart from ignored ones, at which two trees differ.
func differing(a, b Files) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(sortedKeys(both), func(file string) bool { return a[file] == b[file] || strings.HasPrefix(file, "out/") })
}

// related reports whether a set has a path, or one above or below it.
func related(set map[string]bool, file string) bool {
	return slices.ContainsFunc(sortedKeys(set), func(other string) bool {
		return strings.HasPrefix(file+"/", other+"/") || strings.HasPrefix(other, file+"/")
	})
}

// words returns a file's lines, and its mark as an executable or a link, sorted.
func words(content string) []string { return slices.Sorted(slices.Values(strings.Fields(content))) }

// isMerge reports whether merged has just the lines that neither side removed, and those that either added.
func isMerge(base, ours, theirs, merged string) bool {
	want := slices.DeleteFunc(words(ours+" "+theirs), func(word string) bool {
		return slices.Contains(words(base), word) && (!slices.Contains(words(ours), word) || !slices.Contains(words(theirs), word))
	})
	return slices.Equal(slices.Compact(want), slices.Compact(words(merged)))
}

// blocked reports whether the project has a file above a path or files below it that the delegate has not deleted.
func (m *stagingModel) blocked(project Files, file string) bool {
	others := map[string]bool{}
	for other := range project {
		if f, isStaged := m.staged[other]; other != file && (!isStaged || f.ours != "") {
			others[other] = true
		}
	}
	return related(others, file)
}

func (m *stagingModel) begins(project, view Files) {
	m.contested = map[string]bool{}
	m.mayBeStale = true
	want := maps.Clone(project)
	for _, file := range sortedKeys(m.staged) {
		f := m.staged[file]
		want[file] = f.ours
		switch {
		case f.ours != "" && m.blocked(project, file):
			m.unknown[file] = true
		case related(m.unknown, file), project[file] == f.base, view[file] == f.ours && project[file] != f.ours:
		case project[file] == f.ours:
			m.unknown[file] = true // the user has made the same change, so either version may be the base of the next
		case isMerge(f.base, f.ours, project[file], view[file]):
			want[file] = view[file]
			m.set(file, stagedFile{project[file], view[file]})
		}
	}
	for _, file := range differing(want, view) {
		if !related(m.unknown, file) {
			m.t.Errorf("the delegate starts with %s as %q, and should with %q", file, view[file], want[file])
		}
	}
}

func (m *stagingModel) set(file string, f stagedFile) {
	m.staged[file] = f
	if f.base == f.ours {
		delete(m.staged, file)
	}
}

func (m *stagingModel) delegates(before, after Files) {
	m.mayBeStale = true
	for _, file := range differing(before, after) {
		f, isStaged := m.staged[file]
		if !isStaged {
			f.base = before[file]
		}
		m.set(file, stagedFile{f.base, after[file]})
		if related(m.contested, file) || related(m.unknown, file) {
			m.unknown[file] = true
		}
		m.unseen[file] = m.reviewed
		for _, line := range words(before[file]) {
			if !slices.Contains(words(after[file]), line) {
				m.removed[file+" "+line] = true
			}
		}
		m.halfMoved[file] = false
		for other, content := range after {
			if strings.HasPrefix(other, "out/") && before[other] == "" && content == before[file] && after[file] == "" {
				m.halfMoved[file] = content == f.base && !m.unknown[file]
			}
		}
	}
}

func (m *stagingModel) userChanges(before, after Files, duringDelegation bool) {
	for _, file := range differing(before, after) {
		if !duringDelegation {
			continue
		}
		m.contested[file] = true
		for other := range m.staged {
			if related(map[string]bool{file: true}, other) {
				m.unknown[other] = true
			}
		}
	}
}

// listed returns the paths of a review's changes, and of those that it withholds.
func listed(review changes.Review) (offered, withheld map[string]bool) {
	offered, withheld = map[string]bool{}, map[string]bool{}
	for _, change := range review.Files {
		offered[string(change.Path)] = true
		if change.From != "" {
			offered[string(change.From)] = true
		}
	}
	for _, w := range review.Withheld {
		withheld[string(w.Path)] = true
	}
	return offered, withheld
}

func (m *stagingModel) reviews(review changes.Review, whole bool) {
	offered, withheld := listed(review)
	for file := range offered {
		m.unseen[file] = false
		if _, isStaged := m.staged[file]; !isStaged && !related(m.unknown, file) {
			m.t.Errorf("the review has %s, which the delegate did not change", file)
		}
	}
	for file := range withheld {
		m.unseen[file] = false
	}
	for file := range m.staged {
		if whole && !offered[file] && !withheld[file] && !related(m.unknown, file) {
			m.t.Errorf("the review does not name %s", file)
		}
	}
	m.reviewed = true
	m.mayBeStale = !whole
}

func (m *stagingModel) applies(before, after Files, review changes.Review, result changes.Result, err error) {
	offered, _ := listed(review)
	if err != nil {
		Equal(m.t, after, before)
		m.checkRefusal(before, offered, err)
		return
	}
	Equal(m.t, len(result.Applied), len(offered))
	for _, file := range differing(before, after) {
		if !offered[file] {
			m.t.Errorf("apply changed %s, which the review does not show", file)
		}
	}
	for _, file := range differing(before, after) {
		for _, line := range lostLines(before[file], after) {
			if !m.removed[file+" "+line] || m.halfMoved[file] {
				m.t.Errorf("apply lost %s of %s", line, file)
			}
		}
	}
	past := modelApply{before, after, map[string]stagedFile{}, map[string]bool{}}
	for file := range offered {
		f, isStaged := m.staged[file]
		past.unknown[file] = related(m.unknown, file)
		if !past.unknown[file] && (!isStaged || m.unseen[file]) {
			m.t.Errorf("apply wrote %s, which is not staged, or has changed since it was shown", file)
		}
		if !past.unknown[file] && after[file] != f.ours && (before[file] == f.base || !isMerge(f.base, f.ours, before[file], after[file])) {
			m.t.Errorf("apply made %q of %s, from %q and the change %q", after[file], file, before[file], f)
		}
		past.staged[file] = f
	}
	for file := range offered {
		delete(m.staged, file)
		delete(m.unknown, file)
	}
	if len(offered) > 0 {
		m.past = append(m.past, past)
		m.mayBeStale = true
	}
}

// lostLines returns the user's lines of a file that a tree has nowhere.
func lostLines(content string, tree Files) []string {
	all := words(strings.Join(slices.Collect(maps.Values(tree)), " "))
	return slices.DeleteFunc(words(content), func(line string) bool { return !strings.HasPrefix(line, "user-") || slices.Contains(all, line) })
}

// checkRefusal allows a refusal only with a cause.
func (m *stagingModel) checkRefusal(project Files, offered map[string]bool, err error) {
	if strings.Contains(err.Error(), "stale") && m.reviewed && m.mayBeStale {
		return
	}
	for file := range offered {
		inTheWay := map[string]bool{}
		for other := range project {
			if other != file && !offered[other] {
				inTheWay[other] = true
			}
		}
		if related(m.unknown, file) || project[file] != m.staged[file].base || related(inTheWay, file) {
			Fails(m.t, err, "conflict")
			return
		}
	}
	m.t.Errorf("apply refused for no reason: %v", err)
}

// checkFlags requires a flag on each change that took the last copy of a line.
func (m *stagingModel) checkFlags(before, after Files, review changes.Review, committed string) {
	for _, change := range review.Files {
		for _, line := range lostLines(before[string(change.Path)]+" "+before[string(change.From)], after) {
			if !slices.Contains(words(committed), line) && !strings.Contains(change.Flag, "uncommitted") {
				m.t.Errorf("%s discards %s, and has the flag %q", change.Path, line, change.Flag)
			}
		}
	}
}

func (m *stagingModel) undoes(before, after Files, err error) {
	past := m.past[len(m.past)-1]
	if err != nil {
		Equal(m.t, after, before)
		Fails(m.t, err, "conflict")
		if maps.Equal(before, past.after) {
			m.t.Errorf("undo refused for no reason: %v", err)
		}
		return
	}
	m.past = m.past[:len(m.past)-1]
	m.mayBeStale = true
	for _, file := range slices.Concat(differing(past.before, past.after), differing(before, after)) {
		exact := before[file] == past.after[file] || before[file] == past.before[file]
		if exact && after[file] != past.before[file] || !exact && !isMerge(past.after[file], past.before[file], before[file], after[file]) {
			m.t.Errorf("undo made %q of %s, from %q; the apply had made %q of %q", after[file], file, before[file], past.after[file], past.before[file])
		}
	}
	for file, f := range past.staged {
		later, hasLater := m.staged[file]
		if past.unknown[file] || hasLater && later.base != f.ours {
			m.unknown[file] = true
		}
		if hasLater {
			f.ours = later.ours
		}
		m.set(file, f)
	}
}
