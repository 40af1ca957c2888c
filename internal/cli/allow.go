package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/text"
)

func (a *app) allow() *cobra.Command {
	const short = "Let one session reach a host that the policy does not list"
	command := a.onSession("allow ID HOST", short, cobra.ExactArgs(2), a.allowHost)
	command.Long = short + ", at once and in its follow-ups.\n" +
		"Only a person may decide that, so it asks on a terminal, and no flag answers for you."
	return command
}

func (a *app) allowHost(ctx context.Context, id string, rest []string) error {
	host := rest[0]
	session, err := a.manager.CheckAllow(ctx, id, host)
	if err != nil {
		return usage(err)
	}
	if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return usage(errors.New("nothing was allowed: only a person may allow a host, and there is no terminal to ask on; " +
			"run this yourself, or add the host to network.allow in the policy"))
	}
	fmt.Fprintf(a.log, "The delegate could then send %s all that it can read in %s.\n", host, text.Line(session.Dir, 300))
	if !a.confirm(fmt.Sprintf("Allow that for session %s?", history.ShortID(id))) {
		return errors.New("nothing was allowed")
	}
	if err := a.manager.Allow(ctx, id, host); err != nil {
		return err
	}
	fmt.Fprintln(a.out, "Allowed. If the delegate has given up, tell it to try again.")
	return nil
}
