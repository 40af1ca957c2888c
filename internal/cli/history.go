package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func (a *app) show() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a session or delegation: its task, answer and cost",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			found, err := a.manager.History.Find(command.Context(), args[0])
			if err != nil {
				return err
			}
			a.printField("Directory", found.Dir)
			a.printField("Mode", found.Mode)
			for _, row := range found.Rows {
				events, err := found.Events(command.Context(), row, 0, -1)
				if err != nil {
					return err
				}
				a.printDelegation(row, events)
			}
			return a.printStanding(command.Context(), found)
		},
	}
}

func (a *app) printDelegation(row store.Delegation, events []store.Event) {
	a.printField("Run", fmt.Sprintf("%d · %s", row.ID, summaryLine(row)))
	a.printField("Started", localTime(row.StartedAt, time.DateTime))
	a.printField("Model", row.Model+" on "+cmp.Or(row.Backend, "default"))
	a.printField("Task", row.Task)
	a.printField("Tries", history.TryLines(row))
	for _, event := range events {
		a.printField("Notice", event.Data.Notice)
		a.printField("Answer", event.Data.FinalResponse)
		a.printField("Changes", history.Evidence(event.Data.Changes, event.Data.Verify))
	}
	if len(events) == 0 && row.ResultPreview != nil {
		a.printField("Answer", *row.ResultPreview)
	}
	a.printField("Error", row.Error)
	if question := row.Question; question != nil {
		a.printField("Question", question.Title)
		a.printField("Options", strings.Join(question.Options, "\n"))
		a.printField("Next", "paddock answer "+history.ShortID(row.SessionID)+" ANSWER")
	}
}

// printStanding says what has become of the session's verdict since it was given.
func (a *app) printStanding(ctx context.Context, found history.View) error {
	if found.ID == "" {
		return nil
	}
	standing, err := a.manager.History.Standing(ctx, found)
	if standing.Verify != nil {
		a.printField("Checked", history.Verdict(*standing.Verify))
	}
	a.printField("Stale", standing.Stale)
	return err
}

// printField prints a value, unless it is empty, beside its name.
func (a *app) printField(name, value string) {
	const width = 11
	if value != "" {
		fmt.Fprintf(a.out, "%-*s%s\n", width, name+":", indent(value, width))
	}
}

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
		} else if entry := history.LogEntry(event); entry != "" {
			fmt.Fprintln(a.out, localTime(event.Time, time.TimeOnly), indent(entry, len(time.TimeOnly)+3))
		}
	}
}
