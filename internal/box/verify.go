package box

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/host"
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

// Verify runs a script in a Rehearsal. The results are Shell's.
func Verify(ctx context.Context, h *host.Host, config Config, script string, timeout time.Duration) (string, int, error) {
	config.Policy.Limits.CommandTimeout = cmp.Or(timeout, config.Policy.Limits.CommandTimeout)
	s, err := Open(ctx, h, Rehearsal(config))
	if err != nil {
		return "", 0, err
	}
	report, exitCode, err := s.Shell(ctx, script, timeout)
	return report, exitCode, errors.Join(err, s.Close())
}
