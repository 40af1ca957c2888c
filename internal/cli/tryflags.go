package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
)

// tryFlags holds the flags that say how hard a delegation tries.
type tryFlags struct {
	repairs, attempts int
	escalate          []string
	set               *pflag.FlagSet
}

func (f *tryFlags) addTo(command *cobra.Command, defaultRepairs int) {
	f.set = command.Flags()
	f.set.IntVar(&f.repairs, "repairs", defaultRepairs, "how often the delegate is sent back when verify fails")
	f.set.StringSliceVar(&f.escalate, "escalate", nil, "the `backends` that take over from one that fails, in order")
	f.set.IntVar(&f.attempts, "attempts", 1, "independent tries, of which the best is kept")
}

// fill sets only what the user gave, so that a follow-up inherits the rest.
func (f *tryFlags) fill(request *session.Request) error {
	if f.attempts < 1 {
		return fmt.Errorf("--attempts must be from 1 to %d, not %d", spec.MaxAttempts, f.attempts)
	}
	request.Attempts = f.attempts
	if f.set.Changed("repairs") {
		request.Repairs = &f.repairs
	}
	if f.set.Changed("escalate") {
		request.Escalate = append([]string{}, f.escalate...)
	}
	return nil
}
