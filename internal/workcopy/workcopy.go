// Package workcopy is all that the core knows of a try's files.
//
// A working copy is the project plus one try's changes. A delegation begins by taking its session, so that nothing can be
// applied or forgotten until it ends. Each try then gets a copy of its own, forked from what the session had at that moment.
// A delegate works in it through a sandbox, and each check runs in a throw-away container of its own. The copy is on disk
// from start to end, and stays there until the session is forgotten. The session only points at the one that it keeps.
package workcopy

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/wire"
)

// A Project is the user's files and a session's changes to them, as one delegation has them.
// Its methods may be called concurrently.
type Project interface {
	// Begin takes the session, and returns the work that it has. The caller must then call End.
	// Several says whether there may be more than one try. Without it no copy need be made, and no work is returned.
	Begin(ctx context.Context, several bool) (Work, error)
	// Fork returns the copy of a try, with the session's changes as they were at Begin.
	Fork(try int) (Copy, error)
	// Keep makes a copy the one that the session keeps, in one step.
	Keep(Copy) error
	// End gives up the session. The sandboxes of all copies must be closed.
	End() error
}

// A Checker runs commands on a project and on its copies. Nothing that they write is kept.
// Its paths start at the directory in which those run, except for FlagChecks.
type Checker interface {
	Rules() Rules
	// ReadFile returns a small file as the user has it, or "".
	ReadFile(name string) string
	// Baseline runs a command without any of the session's changes, with some files laid over the project.
	// It calls isolated once a delegate's work can no longer affect the result.
	Baseline(ctx context.Context, command string, with []patch.File, isolated func()) (Baseline, error)
	// Test runs one on a variation of what an apply of a copy would give, or for nil on the project as it is.
	Test(ctx context.Context, of Copy, check Check) (box.Verification, error)
	// FlagChecks has a review of a copy flag files as part of the verify command.
	FlagChecks(of Copy, files []wire.Path) error
	// BeginCheck notes what a copy and the project are like. The function that it returns records a verdict on just that.
	BeginCheck(of Copy) (record func(changes.Checked, changes.Generated))
	// Mask replaces the secret values in a text from a copy's files.
	Mask(of Copy, text string) string
}

// Rules is where a project's checks run, and what they disregard.
type Rules struct {
	// Dir is that directory's path in a sandbox. Below leads from there to the working directory, and is "." for itself.
	Dir, Below string
	// HidesOutside is set if a delegate may not see what lies outside its working directory.
	HidesOutside  bool
	KnownFailures []string
}

// A Check is one run of a command.
type Check struct {
	Command   string
	Variation changes.Variation
	// InstallAnyway is described at box.Config.
	InstallAnyway bool
	// Only and Watch are described at wire.Tests, and Live at box.TestRun.
	Only  wire.Selection
	Watch []wire.Path
	Live  func(line string)
}

// A Copy is the project plus one try's changes.
type Copy interface {
	// Open starts the delegate's sandbox. The caller must call Close.
	Open(ctx context.Context, needs delegate.Needs) (*box.Sandbox, error)
	// Close ends that, and records the last of its changes.
	Close() error
	// Work returns the changes so far, for a check. After Close it returns ErrIncomplete unless it has them all.
	Work() (Work, error)
	// Generated returns the ignored files of the user's that the delegate has made again. It comes before Close.
	Generated(ctx context.Context) (changes.Generated, error)
	// Changes describes the changes for the caller, after Close.
	Changes() (Changes, error)
}

// ErrIncomplete says that a sandbox may have written more than is on record. Nothing can be said of such work.
var ErrIncomplete = errors.New("the delegate's last changes could not be recorded, as when the state directory's disk is full")

// Work is both versions of each file that a try has changed.
type Work struct {
	Edits []changes.Edit
	// Revision differs whenever the changes do.
	Revision string
}

// Changes is what a try has left.
type Changes struct {
	Files []changes.Change
	// Summary is nil if the mode allows no changes.
	Summary *store.Changes
	// DiffBytes is the length of their diff for a reader.
	DiffBytes int
	// Incomplete is set if the sandbox may have written more than is on record.
	Incomplete bool
}

// Baseline is how a command ends on the project without the delegate's changes.
type Baseline struct {
	box.Verification
	// Forget, if set, keeps later delegations from being given this result.
	Forget func()
}
