package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

func (a *app) verify() *cobra.Command {
	var where place
	const short = "Run the policy's verify on the project as it is, just as after a delegation"
	command := withoutArguments("verify", short, func(ctx context.Context) error {
		described, err := a.sandboxAt(where)
		if err != nil {
			return err
		}
		if described.Policy.Verify == "" {
			return usage(errors.New("the policy has no verify; run `paddock init`, " +
				`or add a line such as verify = "make test" at the top of ` + policy.FileName))
		}
		return a.runTests(ctx, described)
	})
	command.Long = "Run the policy's verify on the project as it is, just as after a delegation.\n" +
		"What it writes is thrown away. The exit code is 0 if the tests pass, and 1 if they fail or there are none."
	where.addDir(command)
	return command
}

// runTests shows the output of verify as it comes, and returns an error unless it passes.
func (a *app) runTests(ctx context.Context, described box.Config) error {
	p := described.Policy
	timeout := box.VerifyTimeout(p)
	began := time.Now()
	result, err := box.Verify(ctx, a.host, described, p.Verify, timeout, func(line string) { fmt.Fprintln(a.out, line) })
	took := rounded(time.Since(began))
	switch {
	case err != nil:
		return err
	case result.NoTests:
		return withRemedy(p, errors.New("the command found no tests, which does not count as a pass"), "verify")
	case result.TimedOut:
		return withRemedy(p, fmt.Errorf("the tests were ended after %s", timeout), "limits.command_timeout")
	case result.Code != 0 && result.OutOfMemory:
		return withRemedy(p, errors.New("the tests failed, and a process was killed at the limit on memory"), "limits.memory")
	case result.Code != 0:
		return fmt.Errorf("the tests failed after %s, with exit code %d. The command is verify, %s",
			took, result.Code, whereIs(p, "verify"))
	}
	fmt.Fprintf(a.log, "The tests passed in %s: %s\n", took, text.Line(p.Verify, 500))
	return nil
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// withRemedy adds to an error the line of the policy that can mend it.
func withRemedy(p policy.Policy, err error, key string) error {
	return fmt.Errorf("%w\nThe line to change is %s, %s", err, key, whereIs(p, key))
}

// whereIs says where a key has its value from.
func whereIs(p policy.Policy, key string) string {
	for line := range strings.Lines(p.String()) {
		origin := strings.TrimSpace(line[strings.LastIndex(line, "# ")+1:])
		if strings.HasPrefix(line, key+" = ") && origin != "default" {
			return "at " + origin
		}
	}
	return "which " + policy.FileName + " does not have yet"
}
