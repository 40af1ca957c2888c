package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/watch"
)

// A sessionAction gets a session's full id, and the arguments after it.
type sessionAction func(ctx context.Context, id string, rest []string) error

// onSession makes a command whose first argument is a session.
func (a *app) onSession(use, short string, args cobra.PositionalArgs, run sessionAction) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              args,
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			id, err := a.manager.History.FullID(command.Context(), args[0])
			if err != nil {
				return err
			}
			return run(command.Context(), id, args[1:])
		},
	}
}

// fullIDs returns the sessions that some typed ids name.
func (a *app) fullIDs(ctx context.Context, typed []string) (ids []string, _ error) {
	for _, one := range typed {
		id, err := a.manager.History.FullID(ctx, one)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (a *app) rm() *cobra.Command {
	var force bool
	var before time.Time
	command := &cobra.Command{
		Use:               "rm [ID...]",
		Short:             "Forget sessions and their staged changes",
		Example:           "  paddock rm 3f2a 9c1d\n  paddock rm --older-than 7d",
		ValidArgsFunction: a.completeIDs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 == !before.IsZero() {
				return usage(errors.New("give either the ids of sessions, or --older-than"))
			}
			if len(args) == 0 {
				return a.forgetOld(command.Context(), before, force)
			}
			return a.forgetNamed(command.Context(), args, force)
		},
	}
	command.Flags().BoolVarP(&force, "force", "f", false, "discard changes that were not applied")
	addTime(command, "older-than", &before, "forget all that ended before this `time`: an age such as 7d, or a date")
	return command
}

// forgetNamed looks all the ids up first, so that a typing mistake removes nothing.
func (a *app) forgetNamed(ctx context.Context, typed []string, force bool) error {
	ids, err := a.fullIDs(ctx, typed)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		err = errors.Join(err, a.forget(ctx, id, force))
	}
	return err
}

func (a *app) forgetOld(ctx context.Context, before time.Time, force bool) error {
	ids, err := a.manager.EndedBefore(ctx, before)
	var forgotten, unapplied int
	for _, id := range ids {
		switch errForget := a.forget(ctx, id, force); {
		case errors.Is(errForget, session.ErrUnapplied):
			unapplied++
		case errForget != nil:
			err = errors.Join(err, errForget)
		default:
			forgotten++
		}
	}
	fmt.Fprintf(a.out, "Forgot %s.\n", text.Count(forgotten, "session"))
	if unapplied > 0 {
		fmt.Fprintf(a.out, "Kept %s with changes that were not applied; --force discards those.\n",
			text.Count(unapplied, "session"))
	}
	return err
}

func (a *app) forget(ctx context.Context, id string, force bool) error {
	kept, err := a.manager.Forget(ctx, id, force)
	if kept != "" {
		a.notice("Its applies replaced files that git does not have. Those are now in " + kept + ", which is yours to delete.")
	}
	switch {
	case errors.Is(err, session.ErrUnapplied):
		return fmt.Errorf("%w; apply them, or discard them with --force", err)
	case errors.Is(err, store.ErrRunning):
		return fmt.Errorf("%s: %w", history.ShortID(id), err)
	}
	return err
}

func (a *app) steer() *cobra.Command {
	const short = "Give a running delegate a message, which it reads before its next turn"
	run := func(ctx context.Context, id string, rest []string) error {
		view, err := a.manager.History.View(ctx, id)
		if err != nil {
			return err
		}
		waiting, err := a.manager.Steer(ctx, view, strings.Join(rest, " "))
		if err == nil {
			fmt.Fprintf(a.out, "Sent. It has %s to read.\n", text.Count(waiting, "message"))
		}
		return err
	}
	return a.onSession("steer ID MESSAGE", short, cobra.MinimumNArgs(2), run)
}

func (a *app) answer() *cobra.Command {
	const short = "Answer the question that a delegate has asked"
	run := func(ctx context.Context, id string, rest []string) error {
		view, err := a.manager.History.View(ctx, id)
		if err != nil {
			return err
		}
		question := view.Last().Question
		if question == nil {
			return fmt.Errorf("session %s has no open question; `paddock steer` gives it a message", history.ShortID(id))
		}
		if err := a.manager.Answer(ctx, view, question.ID, strings.Join(rest, " ")); err != nil {
			return err
		}
		fmt.Fprintln(a.out, "Answered:", text.Line(question.Title, 200))
		return nil
	}
	return a.onSession("answer ID ANSWER", short, cobra.MinimumNArgs(2), run)
}

func (a *app) watch() *cobra.Command {
	const short = "See every session live, and answer, steer, abort, apply and undo from there"
	return withoutArguments("watch", short, func(ctx context.Context) error {
		if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
			return usage(errors.New("watch needs a terminal; in a script use `paddock ls --json`, or `paddock logs -f`"))
		}
		return watch.Run(ctx, a.manager)
	})
}

func (a *app) abort() *cobra.Command {
	const short = "Stop a running session of any Paddock process; its changes are kept"
	run := func(ctx context.Context, id string, _ []string) error {
		view, err := a.manager.History.View(ctx, id)
		if err != nil {
			return err
		}
		row, _, err := a.manager.Abort(ctx, view, view.Last().ID)
		if err != nil {
			return err
		}
		if row.Owner != "" {
			return errors.New("the process that runs it has not answered; it will abort when it next looks")
		}
		fmt.Fprintln(a.out, summaryLine(row))
		return nil
	}
	return a.onSession("abort ID", short, cobra.ExactArgs(1), run)
}
