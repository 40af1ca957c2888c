// Package platform is an engine and an image as a workspace uses them: for containers that do Paddock's own work,
// for temporary volumes, and for the mounts of overlays.
package platform

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/wire"
)

// Platform is where a sandbox's containers run.
type Platform struct {
	Engine engine.Engine
	Image  engine.Image
	Owner  *process.Owner
	// SELinuxLabel is the containers' label option.
	SELinuxLabel string
}

// Helper starts a container for Paddock's own work. It is as closed as a sandbox, and runs only the guest.
func (p Platform) Helper(ctx context.Context, mounts ...engine.Mount) (*link.Link, error) {
	info := p.Engine.Info()
	spec := engine.Spec{
		Image:   p.Image.ID,
		Arch:    p.Image.Arch,
		Command: []string{wire.GuestPath, "serve"},
		Dir:     "/",
		UID:     info.UID,
		GID:     info.GID,
		Mounts:  mounts,
		Memory:  512 << 20,
		CPUs:    2,
		Pids:    128,
		Owner:   p.Owner.ID,
		Scope:   p.Owner.Scope,
		Label:   p.SELinuxLabel,
	}
	return link.Dial(ctx, p.Engine, spec, wire.Hello{Helper: true})
}

// Volumes makes temporary volumes that do not go with a container by themselves.
type Volumes struct {
	Platform
	names []string
}

// New makes a volume that goes at the next Remove, or else with this process.
func (v *Volumes) New(ctx context.Context) (engine.KeptVolume, error) {
	labels := map[string]string{engine.OwnerLabel: v.Owner.ID, engine.ScopeLabel: v.Owner.Scope}
	volume, err := v.Engine.Volumes().CreateVolume(ctx, "paddock-"+changes.NewName(), labels)
	if err == nil {
		v.names = append(v.names, volume.Name)
	}
	return volume, err
}

// Remove removes all that were made. Their containers must be gone.
func (v *Volumes) Remove(ctx context.Context) (err error) {
	ctx, cancel := link.WithGrace(ctx)
	defer cancel()
	for _, name := range v.names {
		err = errors.Join(err, v.Engine.Volumes().RemoveVolume(ctx, name))
	}
	v.names = nil
	return err
}

// An EngineError is a failure of the engine's while a workspace is opened, as opposed to a refusal of what was asked.
type EngineError struct{ Cause error }

func (e EngineError) Error() string { return e.Cause.Error() }
func (e EngineError) Unwrap() error { return e.Cause }
