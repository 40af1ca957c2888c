package session

import (
	"errors"

	"github.com/paddock/paddock/internal/changes"
)

// layers holds what a delegation with several tries needs besides its session's layer. All of it is temporary.
type layers struct {
	// start is a copy of the session's layer from before the first try.
	start, startRevision string
	all                  []string
}

func (l *layers) remove() (err error) {
	for _, dir := range l.all {
		err = errors.Join(err, changes.RemoveAll(dir))
	}
	return err
}

func (r *Run) layerAt(dir string) changes.Layer { return changes.At(r.manager.host.Env, dir) }

// keepStart copies the session's layer, if another try may need it as it is now.
func (r *Run) keepStart() (err error) {
	p := r.plan
	if p.sandbox.Layer == "" || p.makesOneTry() {
		return nil
	}
	own := r.layerAt(p.sandbox.Layer)
	if err := own.Create(p.sandbox.Dir); err != nil {
		return err
	}
	if err := r.manager.settle(r.ctx, own); err != nil {
		return err
	}
	r.layers.start, err = r.copyLayer(own.Dir)
	if err != nil {
		return err
	}
	return own.View(func(state *changes.State) error {
		r.layers.startRevision = state.Revision
		return nil
	})
}

// copyLayer returns the directory of a temporary copy.
func (r *Run) copyLayer(dir string) (string, error) {
	self, err := r.manager.host.Owner()
	if err != nil {
		return "", err
	}
	copied, err := changes.Temporary(r.manager.host.Env, self.ID)
	if err != nil {
		return "", err
	}
	r.layers.all = append(r.layers.all, copied.Dir)
	return copied.Dir, r.layerAt(dir).CopyTo(copied)
}

// clearLayer moves the leading try's changes out of the session's layer, which is then as it was at the start.
func (r *Run) clearLayer() error {
	own := r.plan.sandbox.Layer
	if own == "" {
		return nil
	}
	aside, err := r.copyLayer(own)
	if err != nil {
		return err
	}
	if err := r.layerAt(r.layers.start).CopyTo(r.layerAt(own)); err != nil {
		return err
	}
	r.lead.layer = aside
	return nil
}

// restoreLayer puts a try's changes into the session's layer, unless they are there.
func (r *Run) restoreLayer(t *try) error {
	own := r.plan.sandbox.Layer
	if t.layer == own {
		return nil
	}
	return r.layerAt(t.layer).CopyTo(r.layerAt(own))
}
