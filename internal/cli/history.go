package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const followInterval = 200 * time.Millisecond

// table prints tab-separated rows in columns.
func (a *app) table(rows []string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
	_ = w.Flush() // it writes to memory
	fmt.Fprint(a.out, aligned.String())
}

func (a *app) ls() *cobra.Command {
	var limit uint16
	var asJSON bool
	command := &cobra.Command{
		Use:   "ls",
		Short: "List the latest delegations of every Paddock process",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			log, err := a.manager.Log(command.Context())
			if err != nil {
				return err
			}
			rows, err := log.Recent(command.Context(), 0, int(limit))
			if err != nil {
				return err
			}
			rows, staged, err := a.withStaged(command.Context(), log, rows)
			if err != nil {
				return err
			}
			if asJSON {
				_, err := os.Stdout.Write(jsonx.Indented(rows))
				return err
			}
			lines := []string{"ID\tSESSION\tSTATUS\tSTARTED\tTIME\tMODEL\tCOST\tSTAGED\tTASK"}
			for _, row := range rows {
				cost := "-"
				if row.CostUSD != nil {
					cost = fmt.Sprintf("$%.4f", *row.CostUSD)
				}
				lines = append(lines, fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", row.ID, cmp.Or(shortID(row.SessionID), "-"), row.Status,
					localTime(row.StartedAt, "Jan _2 15:04"), elapsed(row), text.Line(row.Model, 30), cost, cmp.Or(staged[row.ID], "-"), text.Line(row.Task, 50)))
			}
			a.table(lines)
			return nil
		},
	}
	command.Flags().Uint16VarP(&limit, "limit", "n", 20, "how many to list")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// withStaged adds the last row of each session that has unapplied changes, however old, and returns their sizes by row.
func (a *app) withStaged(ctx context.Context, log *store.Store, rows []store.Delegation) ([]store.Delegation, map[int64]string, error) {
	sessions, err := log.StagedSessions(ctx)
	sizes := map[int64]string{}
	for _, session := range sessions {
		layer, _ := changes.Named(a.host.Env, session.Layer)
		if own, _ := log.Delegations(ctx, session.Key); len(own) > 0 && layer.Unapplied() {
			last := own[len(own)-1]
			sizes[last.ID] = units.HumanSizeWithPrecision(float64(layer.Size()), 3)
			if !slices.ContainsFunc(rows, func(row store.Delegation) bool { return row.ID == last.ID }) {
				rows = append(rows, last)
			}
		}
	}
	slices.SortFunc(rows, func(a, b store.Delegation) int { return cmp.Compare(b.ID, a.ID) })
	return rows, sizes, err
}

// shortID cuts a UUID to a prefix that commands accept.
func shortID(id string) string {
	if len(id) == 36 && strings.Count(id, "-") == 4 {
		return id[:8]
	}
	return id
}

// find returns the delegations that an id names: those of a session, or the one with that number.
// A session's id may be cut to any prefix that is unique.
func (a *app) find(ctx context.Context, id string) (*store.Store, store.Session, []store.Delegation, error) {
	log, err := a.manager.Log(ctx)
	if err != nil {
		return nil, store.Session{}, nil, err
	}
	sessions, err := log.SessionsStarting(ctx, id)
	if err != nil {
		return nil, store.Session{}, nil, err
	}
	exact := len(sessions) > 0 && sessions[0].ID == id
	if number, err := strconv.ParseInt(id, 10, 64); err == nil && !exact {
		row, err := log.Delegation(ctx, number)
		if !errors.Is(err, store.ErrNotFound) {
			session, _ := log.SessionOf(ctx, row) // a single completion has none
			return log, session, []store.Delegation{row}, err
		}
	}
	switch {
	case len(sessions) == 0 || id == "":
		return nil, store.Session{}, nil, fmt.Errorf("there is no session or delegation %q; `paddock ls` lists them", id)
	case len(sessions) > 1 && !exact:
		return nil, store.Session{}, nil, fmt.Errorf("several sessions start with %q; give more of the id", id)
	}
	rows, err := log.Delegations(ctx, sessions[0].Key)
	return log, sessions[0], rows, err
}

func (a *app) completeID(command *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if log, err := a.manager.Log(command.Context()); err == nil {
		rows, _ := log.Recent(command.Context(), 0, 50)
		for _, row := range rows {
			ids = append(ids, cmp.Or(row.SessionID, strconv.FormatInt(row.ID, 10))+"\t"+text.Line(row.Task, 50))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) show() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a session or delegation: its task, answer and cost",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			log, found, rows, err := a.find(command.Context(), args[0])
			if err != nil {
				return err
			}
			field := func(name, value string) {
				if value != "" {
					fmt.Fprintf(a.out, "%-11s%s\n", name+":", indent(value, 11))
				}
			}
			field("Directory", found.Dir)
			field("Mode", found.Mode)
			for _, row := range rows {
				events, err := log.Events(command.Context(), row.ID, 0, -1)
				if err != nil {
					return err
				}
				field("Run", fmt.Sprintf("%d · %s", row.ID, summaryLine(row)))
				field("Started", localTime(row.StartedAt, time.DateTime))
				field("Model", row.Model+" on "+cmp.Or(row.Backend, "default"))
				field("Task", row.Task)
				for _, event := range events {
					field("Notice", event.Data.Notice)
					field("Answer", event.Data.FinalResponse)
					field("Changes", session.Evidence(event.Data.Changes, event.Data.Verify))
				}
				if len(events) == 0 && row.ResultPreview != nil {
					field("Answer", *row.ResultPreview)
				}
				field("Error", row.Error)
			}
			return nil
		},
	}
}

func (a *app) logs() *cobra.Command {
	var follow, asJSON bool
	command := &cobra.Command{
		Use:               "logs ID",
		Short:             "Print every step of a session or delegation",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, printed := command.Context(), map[int64]int{}
			for {
				log, _, rows, err := a.find(ctx, args[0])
				if err != nil {
					return err
				}
				for _, row := range rows {
					events, err := log.Events(ctx, row.ID, printed[row.ID], -1)
					if err != nil {
						return err
					}
					printed[row.ID] += len(events)
					a.printEvents(events, asJSON)
				}
				if !follow || rows[len(rows)-1].Owner == "" {
					return nil
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(followInterval):
				}
			}
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until it ends")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON event to a line")
	return command
}

func (a *app) printEvents(events []store.Event, asJSON bool) {
	for _, event := range events {
		if asJSON {
			fmt.Printf("%s\n", jsonx.Printable(event))
		} else if entry := logEntry(event); entry != "" {
			fmt.Fprintln(a.out, localTime(event.Time, time.TimeOnly), indent(entry, len(time.TimeOnly)+3))
		}
	}
}
