package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/prune"
	"github.com/paddock/paddock/internal/text"
)

// maxDays keeps the age within what a duration holds.
const maxDays = 36500

func (a *app) prune() *cobra.Command {
	options := prune.Options{Notify: a.notice}
	var days int
	const short = "Show what mirrors, caches, images and old sessions take, and remove what is not in use"
	command := withoutArguments("prune", short, func(ctx context.Context) error {
		if days < 0 || days > maxDays {
			return usage(fmt.Errorf("--keep-days is %d; give 0 to %d", days, maxDays))
		}
		options.SessionAge = time.Duration(days) * 24 * time.Hour
		return a.runPrune(ctx, options)
	})
	flags := command.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "only show what would be removed")
	flags.IntVar(&days, "keep-days", 7, "keep the sessions that ended within this many days")
	flags.BoolVar(&options.Foreign, "all-users", false, "also remove the idle mirrors and caches of other state directories")
	return command
}

func (a *app) runPrune(ctx context.Context, options prune.Options) error {
	items, err := prune.Run(ctx, a.manager, options)
	if len(items) > 0 {
		a.printPruned(items, options.DryRun)
	} else if err == nil {
		fmt.Fprintln(a.out, "There is nothing to remove.")
	}
	if errors.Is(err, prune.ErrNoEngine) {
		return exitError{exitUnavailable, err}
	}
	return err
}

func (a *app) printPruned(items []prune.Item, dryRun bool) {
	gone := "removed"
	summary := "Removed %s, and kept %s."
	if dryRun {
		gone = "would be removed"
		summary = "Would remove %s, and keep %s."
	}
	rows := [][]string{{"KIND", "NAME", "SIZE", "STATE"}}
	var removed, kept int64
	hasImages := false
	for _, item := range items {
		state := gone
		if item.Stays == "" {
			removed += item.Bytes
		} else {
			kept += item.Bytes
			state = "kept: " + item.Stays
		}
		hasImages = hasImages || item.Kind == "image"
		rows = append(rows, []string{item.Kind, text.Line(item.Name, 200), units.HumanSize(float64(item.Bytes)), state})
	}
	a.table(rows)
	fmt.Fprintf(a.out, summary+"\n", units.HumanSize(float64(removed)), units.HumanSize(float64(kept)))
	if hasImages {
		fmt.Fprintln(a.out, "Images share layers, so together they take less than the sum of their sizes.")
	}
}
