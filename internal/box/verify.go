package box

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/testoutput"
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
	// NoTests is set if the command succeeded, but found no tests. Code is then 1.
	NoTests bool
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
	output := &testoutput.Reader{Line: live}
	var v Verification
	v.Report, v.Exit, err = s.shell(ctx, script, 0, output)
	output.Flush()
	if err == nil && v.Code == 0 && output.FoundNoTests() {
		v.NoTests = true
		v.Code = 1
		v.Report, _ = annotate(v.Report, nil, "the command found no tests, so Paddock counts it as failed")
	}
	return v, errors.Join(err, s.Close())
}
