package workcopy

import (
	"context"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/delegate"
)

// Unrecorded is a project of which no changes are kept, so that one copy serves all tries.
// It is for mode read-only, for a delegate without a sandbox, and for a task that judges the container itself.
type Unrecorded struct {
	Config box.Config
	// Start opens a try's sandbox. Done, if set, is given that once the try has ended.
	Start func(context.Context, box.Config) (*box.Sandbox, error)
	Done  func(*box.Sandbox)

	sandbox *box.Sandbox
}

// Begin implements Project.
func (*Unrecorded) Begin(context.Context, bool) (Work, error) { return Work{}, nil }

// Fork implements Project.
func (u *Unrecorded) Fork(int) (Copy, error) { return u, nil }

// Keep implements Project.
func (*Unrecorded) Keep(Copy) error { return nil }

// End implements Project.
func (*Unrecorded) End() error { return nil }

// Open implements Copy.
func (u *Unrecorded) Open(ctx context.Context, needs delegate.Needs) (_ *box.Sandbox, err error) {
	u.sandbox, err = u.Start(ctx, withNeeds(u.Config, needs))
	return u.sandbox, err
}

// Close implements Copy.
func (u *Unrecorded) Close() error {
	if u.Done != nil {
		u.Done(u.sandbox)
	}
	return nil
}

// Work implements Copy.
func (*Unrecorded) Work() (Work, error) { return Work{}, nil }

// Generated implements Copy.
func (*Unrecorded) Generated(context.Context) (changes.Generated, error) {
	return changes.Generated{}, nil
}

// Changes implements Copy.
func (*Unrecorded) Changes() (Changes, error) { return Changes{}, nil }
