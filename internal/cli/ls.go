package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"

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
