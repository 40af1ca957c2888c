package history

import (
	"cmp"
	"context"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Standing is what has become of a session's changes since its last delegation ended.
type Standing struct {
	// Staged is set if some wait for an apply.
	Staged bool
	// Verify is the verdict of a later check than the delegation's own, or nil.
	Verify *store.Verification
	// Stale says why the latest verdict does not speak for what an apply would write now, or is "".
	Stale string

	layers changes.Layers
}

// Bytes returns the room that staged changes take. It walks all their files.
func (s Standing) Bytes() int64 { return s.layers.Size() }

// standing looks at the changes of a session, given its last delegation. What cannot be read must not hide the rest of a list.
func (h *History) standing(session store.Session, last store.Delegation) (s Standing) {
	layers, err := changes.LayersNamed(h.host.Env, session.Layer)
	if err != nil || session.Layer == "" || !layers.Unapplied() {
		return s
	}
	s.Staged = true
	s.layers = layers
	kept, err := layers.Kept()
	if err != nil || last.Owner != "" {
		return s
	}
	found, _ := kept.Standing(changes.Choice{})
	if found.Check != nil && found.Check.Later != nil {
		s.Verify, _ = jsonx.Lenient[*store.Verification](found.Check.Later)
	}
	if s.Verify != nil || last.Verdict != "" && last.Verdict != store.NotRun {
		s.Stale = found.Stale
	}
	return s
}

// Standing looks at the changes of a view's session, whichever of its delegations the view has.
func (h *History) Standing(ctx context.Context, v View) (Standing, error) {
	whole, err := view(ctx, v.log, v.Session)
	if err != nil {
		return Standing{}, err
	}
	return h.standing(whole.Session, whole.Last()), nil
}

// upToDate gives a digest the session's latest verdict, and says whether that is stale.
func (h *History) upToDate(v View, d Digest) Digest {
	if d.Changes == nil && v.Last().Owner != "" {
		return d
	}
	standing := h.standing(v.Session, v.Last())
	d.Verify = cmp.Or(standing.Verify, d.Verify)
	if d.Verify != nil {
		d.Verify.Stale = standing.Stale
	}
	return d
}
