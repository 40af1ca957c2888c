package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// minRepeats is how often an edit must be made before it is shown only once.
const minRepeats = 3

var words = text.Pattern(`[\p{L}\p{N}_]+|\s+|.`)

// Repeats leaves out of a diff the hunks that only repeat what an earlier hunk shows. The zero value is ready.
// Call Count for every file first, and then Shorten for each in order.
type Repeats struct {
	counts map[string]int
	// shown has the edits that are made often enough, by their descriptions, and order the same as they were first seen.
	shown map[string]*repeated
	order []*repeated
}

// A repeated is one edit, with the place at which the diff shows it, and those at which it does not.
type repeated struct {
	first string
	files []string
	lines map[string][]string
}

// A place is an edit's description, and its line in the new file.
type place struct {
	what string
	line int
}

// places describes a hunk's edits. A description is the same wherever the same words or lines are changed in the same way.
func (h Hunk) places() (all []place) {
	shift := h.shift
	for _, e := range h.edits {
		removed := h.old[e.start:e.end]
		first := e.start + shift + 1
		shift += e.growth()
		if len(removed) != len(e.lines) {
			all = append(all, place{what: replacement(strings.Join(removed, ""), strings.Join(e.lines, "")), line: first})
			continue
		}
		for i, line := range e.lines {
			all = append(all, place{what: changedWords(removed[i], line), line: first + i})
		}
	}
	return all
}

func replacement(before, after string) string {
	switch {
	case before == "":
		return fmt.Sprintf("adds %q", after)
	case after == "":
		return fmt.Sprintf("removes %q", before)
	}
	return fmt.Sprintf("replaces %q with %q", before, after)
}

// changedWords describes how one line has become another.
func changedWords(before, after string) string {
	old := words().FindAllString(before, -1)
	now := words().FindAllString(after, -1)
	if len(old) == len(now) {
		var swaps []string
		for i := range old {
			if swap := replacement(old[i], now[i]); old[i] != now[i] && !slices.Contains(swaps, swap) {
				swaps = append(swaps, swap)
			}
		}
		return strings.Join(swaps, " and ")
	}
	for len(old) > 0 && len(now) > 0 && old[0] == now[0] {
		old = old[1:]
		now = now[1:]
	}
	for len(old) > 0 && len(now) > 0 && old[len(old)-1] == now[len(now)-1] {
		old = old[:len(old)-1]
		now = now[:len(now)-1]
	}
	return replacement(strings.Join(old, ""), strings.Join(now, "")) + " within a line"
}

// Count notes the edits of one file.
func (r *Repeats) Count(hunks []Hunk) {
	if r.counts == nil {
		r.counts = map[string]int{}
		r.shown = map[string]*repeated{}
	}
	for _, hunk := range hunks {
		for _, p := range hunk.places() {
			r.counts[p.what]++
		}
	}
}

// Shorten returns those of a file's hunks that have an edit which has not been shown.
func (r *Repeats) Shorten(file string, hunks []Hunk) (kept []Hunk) {
	file = Quote(file)
	for _, hunk := range hunks {
		places := hunk.places()
		isNew := slices.ContainsFunc(places, func(p place) bool { return r.shown[p.what] == nil })
		if isNew {
			kept = append(kept, hunk)
		}
		for _, p := range places {
			known := r.shown[p.what]
			if !isNew {
				known.add(file, p.line)
			} else if known == nil && r.counts[p.what] >= minRepeats {
				known = &repeated{first: fmt.Sprintf("%s:%d", file, p.line), lines: map[string][]string{}}
				r.shown[p.what] = known
				r.order = append(r.order, known)
			}
		}
	}
	return kept
}

func (r *repeated) add(file string, line int) {
	if r.lines[file] == nil {
		r.files = append(r.files, file)
	}
	r.lines[file] = append(r.lines[file], strconv.Itoa(line))
}

// String has a line for each edit that Shorten has left out, which says where it is made.
func (r *Repeats) String() string {
	var out strings.Builder
	for _, edit := range r.order {
		var places []string
		for _, file := range edit.files {
			places = append(places, file+":"+strings.Join(edit.lines[file], ","))
		}
		if len(places) > 0 {
			fmt.Fprintf(&out, "The edit at %s is also made at %s\n", edit.first, strings.Join(places, " "))
		}
	}
	return out.String()
}
