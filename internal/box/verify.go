package box

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/box/workspace"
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
	config.Scratch = nil
	config.Local = nil
	return config
}

// VerifyTimeout returns the time that a policy's verify gets. A whole suite takes longer than a delegate's commands.
func VerifyTimeout(p policy.Policy) time.Duration {
	return max(10*time.Minute, p.Limits.CommandTimeout)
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
}

// Verify runs a script in a Rehearsal. It gives each line of the output to live as it comes, unless that is nil.
func Verify(
	ctx context.Context, h *host.Host, config Config, script string, timeout time.Duration, live func(line string),
) (Verification, error) {
	config.Policy.Limits.CommandTimeout = cmp.Or(timeout, config.Policy.Limits.CommandTimeout)
	s, err := Open(ctx, h, Rehearsal(config))
	if err != nil {
		return Verification{}, err
	}
	v, err := s.Test(ctx, script, live)
	return v, errors.Join(err, s.Close())
}

// Test runs a script that runs tests, for as long as the policy lets a command.
func (s *Sandbox) Test(ctx context.Context, script string, live func(line string)) (v Verification, err error) {
	output := &testoutput.Reader{Line: live}
	v.Report, v.Exit, err = s.shell(ctx, script, 0, output)
	output.Flush()
	limits := s.config.Policy.Limits
	v.Excerpt, _ = annotate(output.Excerpt(), nil, describeExit(wire.Exit(v.Exit), limits.CommandTimeout, limits))
	v.FoundNone = output.FoundNoTests()
	if err == nil && v.Code == 0 && v.FoundNone {
		const note = "the command found no tests, so Paddock counts it as failed"
		v.NoTests = true
		v.Code = 1
		v.Report, _ = annotate(v.Report, nil, note)
		v.Excerpt, _ = annotate(v.Excerpt, nil, note)
	}
	return v, err
}

// OnACopy describes a Rehearsal that no longer sees the project change once it has started.
func OnACopy(config Config) Config {
	config.Workspace = workspace.CopyKind
	return config
}

// ImageID names the image that a sandbox would run, which it builds if needed.
func ImageID(ctx context.Context, h *host.Host, config Config) (string, error) {
	platform, err := findPlatform(ctx, h, config)
	return platform.Image.ID, err
}
