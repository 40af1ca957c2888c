package changes

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// An apply is recorded in the layer whose changes it wrote, and in each later fork of that. Its time is its name.

// A heldApply is an apply, and the layers that have it on record.
type heldApply struct {
	pastApply
	layers []Layer
}

// applies returns those of all layers, the oldest first, and apart from them the layers that cannot be read.
func (s Layers) applies() (all []heldApply, unreadable []Layer) {
	byTime := map[time.Time]heldApply{}
	for _, layer := range s.All() {
		err := layer.View(func(state *State) error {
			applies := state.Applies
			if len(state.Applying) > 0 {
				applies = append(applies, pastApply{Time: time.Now().UTC(), Steps: state.Applying})
			}
			for _, past := range applies {
				byTime[past.Time] = heldApply{pastApply: past, layers: append(byTime[past.Time].layers, layer)}
			}
			return nil
		})
		if err != nil {
			unreadable = append(unreadable, layer)
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(byTime), time.Time.Compare) {
		all = append(all, byTime[at])
	}
	return all, unreadable
}

// Applies counts the session's applies that can be undone.
func (s Layers) Applies() int {
	all, _ := s.applies()
	return len(all)
}

// LastApply returns when the session's last apply was made, and its commit if it went to a branch.
func (s Layers) LastApply() (time.Time, *Commit) {
	all, _ := s.applies()
	if len(all) == 0 {
		return time.Time{}, nil
	}
	return all[len(all)-1].Time, all[len(all)-1].Commit
}

// Undo takes the session's last apply back, whichever try it was of. See Layer.Undo.
func (s Layers) Undo() ([]wire.Path, error) {
	all, unreadable := s.applies()
	if len(unreadable) > 0 {
		return nil, unreadable[0].View(nil) // the last apply may be there
	}
	if len(all) == 0 {
		return nil, errNothingToUndo
	}
	last := all[len(all)-1]
	slices.Reverse(last.layers)
	undone, err := last.layers[0].Undo()
	if err != nil {
		return nil, err
	}
	// If this is cut short, the next undo finds the project as it should be, and only finishes it.
	for _, layer := range last.layers[1:] {
		err = errors.Join(err, layer.Update(layer.Objects().takeBack))
	}
	return undone, err
}

// ReviewedElsewhere reports whether only other layers than this one were ever shown to a reviewer.
func (s Layers) ReviewedElsewhere(layer Layer) bool {
	wasShown := func(l Layer) (shown bool) {
		_ = l.View(func(state *State) error { // what cannot be read was not shown
			shown = state.Shown != ""
			return nil
		})
		return shown
	}
	return !wasShown(layer) && slices.ContainsFunc(s.All(), wasShown)
}
