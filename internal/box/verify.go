package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/testoutput"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Rehearsal describes a sandbox that has the project as it would be after an apply of config.Layer, or in another mode
// as it is. Nothing else of the delegate's is there, and what is written there is thrown away.
func Rehearsal(config Config) Config {
	if config.Policy.Mode == policy.Staged {
		config.rehearse = config.Layer
	} else {
		config.Policy.Mode = policy.Staged
		config.Policy.MaxMode = policy.Staged
	}
	config.Layer = ""
	config.Attachments = ""
	config.Scratch = nil
	config.Local = nil
	config.offline = true
	return config
}

// VerifyTimeout returns the time that one run of verify gets. Unless the policy sets it, it is no less than a command's.
func VerifyTimeout(p policy.Policy) time.Duration {
	usual := policy.Default().Limits.VerifyTimeout
	if limit := cmp.Or(p.Limits.VerifyTimeout, usual); limit != usual {
		return limit
	}
	return max(usual, p.Limits.CommandTimeout)
}

// A TestRun is a script that runs tests.
type TestRun struct {
	Script string
	// Tests asks for each test's result. If it is nil, the test runners are left alone.
	Tests *wire.Tests
	// Live, if set, is given each line of the output as it comes.
	Live func(line string)
	// MayWarm is set if the script is the policy's verify, on the user's own tree.
	MayWarm bool
}

// A Verification is how a run of a project's tests ended.
type Verification struct {
	Exit
	// Report is as Shell's.
	Report string
	// Excerpt is the lines of the output that tell of failures, and its end.
	Excerpt string
	// FoundNone is set if the command found no tests. NoTests is set if it succeeded all the same, and Code is then 1.
	FoundNone, NoTests bool

	// Tests has each result that a runner has reported. FailedOtherwise is set if those do not account for a failure.
	Tests           []wire.TestResult
	FailedOtherwise bool
	// These list watched files, as wire.TestEvent describes. Problems says why the results cannot be trusted.
	Opened, Inspected, Written []wire.Path
	Problems                   []string

	// Install says what was done first about changed packages. If it has failed, the rest describes that command.
	Install Install `json:",omitzero"`
}

// Verify makes a run in a Rehearsal.
func Verify(ctx context.Context, h *host.Host, config Config, run TestRun) (v Verification, errTest error) {
	config = Rehearsal(config)
	hasRun := false
	// The caches are warmed by just such a run, so one can serve for both.
	if run.MayWarm {
		config.whileWarming = func(ctx context.Context, s *Sandbox) {
			v, errTest = s.Test(ctx, run)
			hasRun = true
		}
	}
	s, err := Open(ctx, h, config)
	if err != nil {
		return Verification{}, err
	}
	if !hasRun {
		v, errTest = s.Test(ctx, run)
	}
	return v, errors.Join(errTest, s.Close())
}

// Test makes a run, for as long as the policy lets a command. It is an error if that fails while a service is down,
// and a CannotInstallError if the tests would run on other packages than the project names.
func (s *Sandbox) Test(ctx context.Context, run TestRun) (v Verification, err error) {
	var installOutput io.Writer
	if run.Live != nil {
		installOutput = &testoutput.Reader{Line: run.Live}
	}
	installed, failedInstall, err := s.installForTests(ctx, installOutput)
	if err != nil {
		return v, err
	}
	if failedInstall != nil {
		return *failedInstall, nil
	}
	v.Install = installed
	output := &testoutput.Reader{Line: run.Live}
	events := &eventReader{into: &v, mask: func(text string) string { return s.Masker().Mask(text, "a test's result") }}
	reply, err := s.runScript(ctx, wire.Shell{Script: run.Script, Tests: run.Tests}, output, events)
	output.Flush()
	v.Exit = Exit(reply.Exit)
	events.conclude(output.SawJVMFailure())
	v.FoundNone = output.FoundNoTests() && !events.sawTestRun
	limits := s.config.Policy.Limits
	ended := describeExit(wire.Exit(v.Exit), limits.CommandTimeout, limits)
	if v.TimedOut {
		ended = fmt.Sprintf("timed out after %s; the command and all that it started were killed", limits.CommandTimeout)
	}
	if err == nil && v.Code == 0 && v.FoundNone {
		ended = "the command found no tests, so Paddock counts it as failed"
		v.NoTests = true
		v.Code = 1
	}
	v.Excerpt, _ = annotate(output.Excerpt(), nil, ended)
	v.Report, err = annotate(reply.Text, err, ended, reply.note)
	if lost := s.services.Lost(); err == nil && v.Code != 0 && lost != nil {
		return v, unavailableError{errors.New(events.mask(lost.Error()))}
	}
	return v, err
}

// WouldFailAgain reports whether it is of no use to repeat a run that has ended with an error.
func WouldFailAgain(err error) bool {
	return errors.As(err, new(CannotInstallError)) || errors.As(err, new(service.NeverReadyError))
}

// Generated returns the ignored files of the user's that the delegate has made again, in mode staged.
func (s *Sandbox) Generated(ctx context.Context) (changes.Generated, error) {
	if err := s.mu.LockContext(ctx); err != nil {
		return changes.Generated{}, err
	}
	defer s.mu.Unlock()
	l, err := s.connectLocked(ctx)
	if err != nil {
		return changes.Generated{}, err
	}
	return s.workspace.Generated(ctx, l)
}

// OnACopy describes a Rehearsal that no longer sees the project change once it has started.
func OnACopy(config Config) Config {
	config.Workspace = workspace.CopyKind
	return config
}

// ImageID names the image that a sandbox would run, which it builds if needed.
func ImageID(ctx context.Context, h *host.Host, config Config) (string, error) {
	platform, _, err := findPlatform(ctx, h, config)
	return platform.Image.ID, err
}
