// Package workspace says how the user's project gets into a container, and how the delegate's changes come out.
//
// Each kind of workspace is one type, in a file of its own, with a line in the table in kinds.go.
// A Site holds what outlasts a container, and chooses the kind.
package workspace

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// RecordTimeout bounds a copy of the project, or of the delegate's changes.
const RecordTimeout = 15 * time.Minute

// A Workspace serves one container at a time, and another after each restart.
// Its methods are called one at a time. A kind embeds common, and overrides what it does differently.
type Workspace interface {
	// Warm does the slow work that all containers share, and shows its progress. It comes once, before the first.
	// A workspace that is chosen later must do without it.
	Warm(ctx context.Context) error
	// Prepare readies the host for a new container, and returns that container's mounts.
	Prepare(ctx context.Context) (Setup, error)
	// Start completes the delegate's view once the container runs.
	Start(ctx context.Context, l *link.Link) error
	// Abandon follows if Prepare, the engine or Start has failed. It reports whether another try may succeed.
	Abandon() (tryAgain bool)

	// Uncovered returns what the running container should hide or protect by now, and does not.
	Uncovered() (Gap, error)
	// Outdated says why the running container no longer shows the project as it is, or returns "".
	Outdated(ctx context.Context, l *link.Link) string

	// BeforeWrite comes before a call that can write, and may refuse it.
	BeforeWrite(write Write) error
	// Checkpoint saves what it can of the changes so far, in the middle of a long call.
	Checkpoint(ctx context.Context, l *link.Link)
	// AfterWrite follows that call however it ended, even if its container has gone.
	// It returns notes for the delegate. After an error no further call may run in that container.
	AfterWrite(ctx context.Context, l *link.Link) (notes []string, err error)
	// Touched lists what the delegate has written to the project itself, as lines of `git status --porcelain`.
	Touched() []string

	// Irreplaceable returns an error if no other container can take the place of one that is lost.
	Irreplaceable() error
	// Stop comes just before a running container is removed. Last is set if no other will follow.
	Stop(ctx context.Context, l *link.Link, last bool) error
	// Close cleans up after the last container has gone.
	Close(ctx context.Context) error
}

// Write describes a call that can write.
type Write struct {
	// IsEdit is set for a file tool, which unlike a command cannot free any room.
	IsEdit bool
	// Script is a shell command's.
	Script string
}

// Setup is what a workspace asks of its container.
type Setup struct {
	Mounts []engine.Mount
	// Load fills the mounts that are Loaded.
	Load func(loader engine.Container) error
	// NeedsHosts is set if the mounts have no /etc/hosts.
	NeedsHosts bool
	// Env holds further variables, as NAME=value.
	Env []string
	// Hello is what the guest is told first, apart from the limits.
	Hello wire.Hello
	// Installs asks for root, a writable root directory, and the capabilities that package managers need.
	Installs bool
}

// A Gap is a file that has appeared or been replaced since the container started. The zero value is none.
type Gap struct {
	// Path is a file that the container must hide or protect, and does not.
	Path string
	// Secret is set to such a file if the container's commands may have read a secret in it.
	Secret string
}
