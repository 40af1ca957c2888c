package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func (a *app) ls() *cobra.Command {
	var limit uint16
	var asJSON bool
	command := &cobra.Command{
		Use:   "ls",
		Short: "List the latest delegations of every Paddock process",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			older := int(limit)
			if command.Flags().Changed("limit") {
				older = 0
			}
			latest, err := a.manager.History.Latest(command.Context(), int(limit), older)
			if err != nil {
				return err
			}
			if asJSON {
				_, err := os.Stdout.Write(jsonx.Indented(latest.Rows))
				return err
			}
			a.printDelegations(latest.Rows, latest.StagedBytes)
			if latest.Unlisted > 0 {
				a.progress("Not listed: " + text.Count(latest.Unlisted, "older session") + " with unapplied changes; raise -n.")
			}
			return nil
		},
	}
	command.Flags().Uint16VarP(&limit, "limit", "n", 20, "how many to list")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (a *app) printDelegations(rows []store.Delegation, stagedBytes map[int64]int64) {
	table := [][]string{{"ID", "SESSION", "STATUS", "STARTED", "TIME", "MODEL", "COST", "STAGED", "TASK"}}
	for _, row := range rows {
		cost := "-"
		if row.CostUSD != nil {
			cost = fmt.Sprintf("$%.4f", *row.CostUSD)
		}
		staged := "-"
		if size, found := stagedBytes[row.ID]; found {
			staged = units.HumanSizeWithPrecision(float64(size), 3)
		}
		table = append(table, []string{
			strconv.FormatInt(row.ID, 10),
			cmp.Or(history.ShortID(row.SessionID), "-"),
			string(row.Status),
			localTime(row.StartedAt, "Jan _2 15:04"),
			elapsed(row),
			text.Line(row.Model, 30),
			cost,
			staged,
			text.Line(row.Task, 50),
		})
	}
	a.table(table)
}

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
