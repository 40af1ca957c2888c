package patch

import (
	"slices"
	"strings"
)

// Join returns what becomes of a file that a delegate has changed from base to ours, and somebody else to theirs.
// If the two changes do not fit together, it says why.
func Join(base, ours, theirs File) (joined File, conflict string) {
	switch {
	case theirs.Equal(base), theirs.Equal(ours):
		return ours, ""
	case base.Mode == Absent:
		return ours, "the project now has a different file of this name"
	case theirs.Mode == Absent:
		return ours, "it was deleted in the project"
	case !base.Mode.IsFile() || !ours.Mode.IsFile() || !theirs.Mode.IsFile():
		return ours, "it changed in the project, and would be deleted, moved or replaced"
	}
	joined = ours
	if ours.Mode == base.Mode {
		joined.Mode = theirs.Mode
	}
	switch {
	case theirs.Content == base.Content, theirs.Content == ours.Content:
		return joined, ""
	case ours.Content == base.Content:
		joined.Content = theirs.Content
		return joined, ""
	}
	merged, ok := Merge(base.Content, ours.Content, theirs.Content)
	if !ok {
		return ours, "the delegate's edits overlap those made in the project since"
	}
	joined.Content = merged
	return joined, ""
}

// Equal reports whether two files have the same mode and content, whatever their paths.
func (f File) Equal(other File) bool { return f.Mode == other.Mode && f.Content == other.Content }

// The lines that MergeWithMarkers puts around a conflict.
const (
	OursMarker    = "<<<<<<< your change"
	dividerMarker = "======="
	TheirsMarker  = ">>>>>>> the project as it is now"
)

// Merge returns base with the edits of both sides, unless they overlap.
func Merge(base, ours, theirs string) (merged string, ok bool) {
	if Binary(base) || Binary(ours) || Binary(theirs) {
		return "", false
	}
	merged, conflicts := MergeWithMarkers(base, ours, theirs)
	if conflicts > 0 {
		return "", false
	}
	return merged, true
}

// MergeWithMarkers is Merge for texts that keeps both sides where they overlap, between markers. It counts those places.
func MergeWithMarkers(base, ours, theirs string) (merged string, conflicts int) {
	ourEdits := edits(base, ours)
	theirEdits := edits(base, theirs)
	all := slices.Concat(ourEdits, theirEdits)
	slices.SortStableFunc(all, func(a, b edit) int { return a.start - b.start })
	all = slices.CompactFunc(all, edit.equal)
	lines := split(base)
	var settled []edit
	for len(all) > 0 {
		count, end := overlapping(all)
		group := all[:count]
		all = all[count:]
		if count == 1 {
			settled = append(settled, group[0])
			continue
		}
		start := group[0].start
		side := func(own []edit) string {
			isOutside := func(e edit) bool { return !slices.ContainsFunc(group, e.equal) }
			return edited(lines, start, end, slices.DeleteFunc(slices.Clone(own), isOutside))
		}
		marked := Marked(side(ourEdits), side(theirEdits))
		settled = append(settled, edit{start: start, end: end, lines: []string{marked}})
		conflicts++
	}
	return edited(lines, 0, len(lines), settled), conflicts
}

// overlapping counts the first of some sorted edits that cannot be made apart, and returns the line at which those end.
func overlapping(all []edit) (count, end int) {
	end = all[0].end
	for count = 1; count < len(all); count++ {
		e := all[count]
		// Lines that are inserted where the other side's edit begins or ends have no certain place.
		uncertain := e.start == end && (e.start == e.end || all[count-1].start == end)
		if e.start >= end && !uncertain {
			break
		}
		end = max(end, e.end)
	}
	return count, end
}

// Marked returns both sides of a conflict, between markers.
func Marked(ours, theirs string) string {
	return OursMarker + "\n" + endedLine(ours) + dividerMarker + "\n" + endedLine(theirs) + TheirsMarker + "\n"
}

func endedLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// Markers counts the lines of a text that MergeWithMarkers has put at the start or the end of a conflict.
func Markers(text string) int {
	return strings.Count(text, OursMarker) + strings.Count(text, TheirsMarker)
}
