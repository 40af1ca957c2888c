package changes

import (
	"errors"

	"github.com/paddock/paddock/internal/changes/patch"
)

// An Offer is chosen changes with their contents, so that they can be merged with others before anything is written.
type Offer struct {
	Project, Revision string
	Files             []Offered
	// Generated is the ignored files that the latest check took from the delegate, and Edited is described at Checked.
	Generated Generated
	Edited    []string
}

// Offered is one path of an offer. The three files have that path, from the project's root.
type Offered struct {
	// Base is what the delegate started from, Ours what it made of that, and Current what the project has.
	Base, Ours, Current patch.File
	// Conflict says why the change does not fit the project, or is "". It has no base if HasNoBase is set.
	Conflict  string
	HasNoBase bool
	// IsMoved is set if the file is gone because it has another name now.
	IsMoved bool
}

// Offer returns the chosen changes. For an apply they must be as their reviewer saw them.
func (c Chosen) Offer(forApply bool) (offer Offer, err error) {
	l := c.Layer
	err = l.View(func(state *State) error {
		defer l.Objects().sweep(state)
		pick := l.chosen
		if forApply {
			pick = l.take
		}
		review, err := pick(state, c.Choice)
		if err != nil {
			return err
		}
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		offer = Offer{Project: string(state.Project), Revision: state.Revision}
		offer.Files, err = planner{l.Objects(), tree}.offered(review.Files)
		if err != nil || state.Check == nil {
			return err
		}
		offer.Edited = state.Check.Edited
		offer.Generated.Order = state.Check.Order
		for _, f := range state.Check.Generated {
			file, err := l.Objects().file(f.Path, f.Ours)
			if err != nil {
				return err
			}
			offer.Generated.Files = append(offer.Generated.Files, file)
		}
		return nil
	})
	return offer, err
}

func (p planner) offered(changes []Change) (all []Offered, _ error) {
	removed := removedPaths(filesOf(changes))
	for _, change := range changes {
		for _, f := range change.files {
			planned, conflict, errPlan := p.planFile(f, removed)
			base, errBase := p.file(f.Path, f.Base)
			ours, errOurs := p.file(f.Path, f.Ours)
			current, errCurrent := p.file(f.Path, planned.Before)
			if err := errors.Join(errPlan, errBase, errOurs, errCurrent); err != nil {
				return nil, err
			}
			offered := Offered{Base: base, Ours: ours, Current: current, Conflict: conflict, HasNoBase: f.Conflict}
			offered.IsMoved = f.Path == change.From
			all = append(all, offered)
		}
	}
	return all, nil
}
