// Package reserved holds what Paddock's own packages need of the public ones, and no outside program does.
// What is exported there must work in every later release; what goes through here can change.
package reserved

import (
	"context"
	"io/fs"
	"net/http"
)

// Slot gives a public type, which embeds it under an unexported name, a value that only Of can reach.
type Slot[T any] struct{ value T }

func (s *Slot[T]) reserved() *T { return &s.value }

// Of returns the reserved part of a *sandbox.Config, a *sandbox.Command or a *sandbox.Sandbox.
func Of[T any](holder interface{ reserved() *T }) *T { return holder.reserved() }

// Config is the reserved part of a sandbox.Config.
type Config struct {
	// Scratch, if set, asks for a container that has nothing of the host. Dir is then a directory of the image.
	Scratch *Scratch
	// Local, if set, answers HTTP requests to wire.LocalURL in the sandbox. They are untrusted, have up to 32 MiB and come one at a time.
	Local http.Handler
	// Rehearse asks for the project as it would be after Apply of Layer, or in another mode as it is.
	// Nothing else of the delegate's is there, and what is written there is thrown away.
	Rehearse bool
}

// Scratch describes a container for an evaluation task. It has a writable root, no mount from the host, and the capabilities
// that package managers need. Of the policy only the image, the limits and the variables count. All its state is in
// the container, so if that is lost, every later call fails.
type Scratch struct {
	// User runs the tools and commands: a name, "uid" or "uid:gid". Empty is root.
	User string
	// Service is a program to start first, such as the image's entry point, and ServiceUser runs it.
	Service     []string
	ServiceUser string
	// Reach says whether the proxy may connect to a host. Nil allows none.
	Reach func(host string, port int) bool
}

// Command is the reserved part of a sandbox.Command.
type Command struct {
	// User replaces Scratch.User.
	User string
}

// Sandbox holds the reserved methods of a sandbox.Sandbox.
type Sandbox struct {
	// Staging returns how a staged sandbox gets its view of the project, "overlay" or "copy", once it has started.
	Staging func(context.Context) (string, error)
	// Strays returns the command lines of the processes that earlier calls left running, and with kill ends them.
	Strays func(ctx context.Context, kill bool) ([]string, error)
	// Touched returns what the delegate has changed in mode read-write, as lines of `git status --porcelain`.
	// It leaves out ignored files, and takes an edit of the user's during a call for the delegate's.
	Touched func() []string
}

// Source has Dockerfile.sandbox and the guest's source code, once the module's root package, which alone can embed them, is imported.
var Source fs.FS
