package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const followInterval = 200 * time.Millisecond

func (a *app) logs() *cobra.Command {
	var follow, asJSON bool
	command := &cobra.Command{
		Use:               "logs ID",
		Short:             "Print every step of a session or delegation",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			return a.printLog(command.Context(), args[0], follow, asJSON)
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until it ends")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON event to a line")
	return command
}

func (a *app) printLog(ctx context.Context, id string, follow, asJSON bool) error {
	// printed counts the events of each delegation that are out already.
	printed := map[int64]int{}
	for {
		found, err := a.manager.History.Find(ctx, id)
		if err != nil {
			return err
		}
		for _, row := range found.Rows {
			events, err := found.Events(ctx, row, printed[row.ID], -1)
			if err != nil {
				return err
			}
			printed[row.ID] += len(events)
			a.printEvents(events, asJSON)
		}
		if !follow || found.Last().Owner == "" {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
	}
}

func (a *app) printEvents(events []store.Event, asJSON bool) {
	for _, event := range events {
		if asJSON {
			fmt.Printf("%s\n", jsonx.Printable(event))
		} else if entry := ofTry(event, logEntry(event)); entry != "" {
			fmt.Fprintln(a.out, localTime(event.Time, time.TimeOnly), indent(entry, len(time.TimeOnly)+3))
		}
	}
}
