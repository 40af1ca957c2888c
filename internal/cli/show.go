package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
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
			return nil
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
}

// printField prints a value, unless it is empty, beside its name.
func (a *app) printField(name, value string) {
	const width = 11
	if value != "" {
		fmt.Fprintf(a.out, "%-*s%s\n", width, name+":", indent(value, width))
	}
}
