package workspace

import (
	"cmp"
	"context"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/stage"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// The names of the kinds of workspace.
const (
	ScratchKind = "scratch"
	BindKind    = "bind"
	OverlayKind = stage.Overlay
	MirrorKind  = stage.Mirror
	CopyKind    = stage.Copy
)

// A kind is one way to get the project into a container.
type kind interface {
	// warm does slow work once, before the first container. A kind that is chosen later must do without it.
	warm(ctx context.Context) error
	// prepare readies the host for a new container.
	prepare(ctx context.Context) (ContainerSpec, error)
	// start completes the delegate's view once the container runs, and returns how to measure what it writes.
	start(ctx context.Context, l *link.Link) ([]disk.Measurer, error)
	// abandon follows if prepare, the engine or start has failed. It reports whether another try may succeed.
	abandon() (tryAgain bool)
	// stop comes just before a running container is removed.
	stop(ctx context.Context)
	// close gives up all that the last container had. That must be gone.
	close(ctx context.Context) error
}

// basic has the methods of a kind that has nothing to do in them.
type basic struct{ *Workspace }

func (basic) warm(context.Context) error  { return nil }
func (basic) abandon() bool               { return false }
func (basic) stop(context.Context)        {}
func (basic) close(context.Context) error { return nil }

// ContainerSpec lists the mounts, variables and rights that the container needs.
type ContainerSpec struct {
	Mounts []engine.Mount
	// Load fills the mounts that are Loaded.
	Load func(loader engine.Container) error
	// NeedsHosts is set if the mounts have no /etc/hosts.
	NeedsHosts bool
	// Env holds further variables, as NAME=value.
	Env []string
	// Hello is what the guest is told first, apart from the limits.
	Hello wire.Hello
	// AllowPackageInstalls asks for root, a writable root directory, and the capabilities that package managers need.
	AllowPackageInstalls bool
}

// choose takes the best kind that can serve now, and closes the one that it replaces.
func (w *Workspace) choose(ctx context.Context) {
	choice := w.chooser.choice()
	if choice.Kind == w.chosen {
		return
	}
	if w.kind != nil {
		w.host.LogCleanUp("close a workspace that was replaced", w.kind.close(ctx))
	}
	w.chosen = choice.Kind
	switch choice.Kind {
	case ScratchKind:
		w.kind = scratch{basic{w}}
	case MirrorKind:
		w.kind = &mirrored{basic: basic{w}, layers: platform.Volumes{Platform: w.Platform}}
	default:
		w.kind = &mounted{basic: basic{w}}
	}
	w.host.Log.Debug("chose a workspace", "dir", w.asked.Dir, "mode", w.asked.Policy.Mode,
		"asked", cmp.Or(w.asked.Workspace, "auto"), "chosen", choice.Kind, "reason", choice.Reason)
}

// Choice returns the choice as it stands now.
func (w *Workspace) Choice() Choice { return w.chooser.choice() }
