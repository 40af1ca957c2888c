package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session/history"
)

// applyFlags holds the flags of `apply`. Those that the core takes as they are go straight into request.
type applyFlags struct {
	request         land.Request
	revision        string
	byHunks, repair bool
}

func (a *app) apply() *cobra.Command {
	var f applyFlags
	command := &cobra.Command{
		Use:   "apply ID [ID... | PATH...]",
		Short: "Write the changes of staged sessions to the project, or commit them to a branch",
		Long: "Write the changes of staged sessions to the project, or commit them to a branch.\n" +
			"Several sessions, or one whose verdict is stale, are checked first. What conflicts or breaks a test is left out.\n" +
			"A path may be a glob. After --, every argument is a path.",
		Example: "  paddock apply 3f2a\n  paddock apply 3f2a 9c1d 77b0 --branch cleanup --repair\n" +
			"  paddock apply 3f2a 'src/**/*.go'",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeID,
	}
	selection := a.addTry(command)
	flags := command.Flags()
	flags.StringVar(&f.revision, "revision", "",
		"apply only if the changes are still this revision (default: the last one shown)")
	flags.StringVar(&f.request.Branch, "branch", "", "commit to this branch, and leave the working tree as it is")
	flags.StringVarP(&f.request.Message, "message", "m", "", "the commit's message (default: from the task and the verdict)")
	flags.BoolVarP(&f.byHunks, "patch", "p", false, "choose hunks, one by one")
	flags.BoolVar(&f.repair, "repair", false, "send what conflicts or breaks a test back to its delegate, and then apply it")
	flags.BoolVar(&f.request.NoVerify, "no-verify", false, "do not run the tests first")
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("branch") && f.request.Branch == "" {
			return usage(errors.New("--branch is empty; give it a name"))
		}
		first, err := selection(args[0])
		if err != nil {
			return err
		}
		first.Revision = f.revision
		f.request.Sessions, err = a.sortArguments(command.Context(), first, args[1:], command.ArgsLenAtDash()-1)
		if err != nil {
			return err
		}
		return a.land(command.Context(), f)
	}
	return command
}

// sortArguments tells further sessions from paths. One that names a change of the first session is a path,
// and so are all from the place of "--" on, which is negative if there is none.
func (a *app) sortArguments(ctx context.Context, first land.Selection, rest []string, dash int) ([]land.Selection, error) {
	all := []land.Selection{first}
	if len(rest) == 0 {
		return all, nil
	}
	layer, err := a.manager.Changes.Layer(ctx, first)
	if err != nil {
		return nil, err
	}
	var errID error
	for i, argument := range rest {
		if dash < 0 || i < dash {
			id, err := a.manager.History.FullID(ctx, argument)
			isPath := layer.Names(argument)
			if err == nil && !isPath {
				all = append(all, land.Selection{SessionID: id})
				continue
			}
			if !isPath {
				errID = cmp.Or(errID, err)
			}
		}
		all[0].Paths = append(all[0].Paths, argument)
	}
	if errID != nil {
		_, errPath := layer.ProtectedAt(all[0].Paths)
		return nil, errors.Join(errPath, errID)
	}
	return all, nil
}

func (a *app) land(ctx context.Context, f applyFlags) (err error) {
	chosen := &f.request.Sessions[0]
	if len(f.request.Sessions) > 1 && f.byHunks {
		return usage(errors.New("-p is for one session; name only one"))
	}
	if f.byHunks {
		err = a.chooseHunks(ctx, chosen)
	} else if len(chosen.Paths) > 0 && len(f.request.Sessions) == 1 {
		err = a.askAboutProtected(ctx, chosen)
	}
	if err != nil {
		return err
	}
	running := startHeartbeat(a.log, "Applying")
	defer running.stop()
	f.request.Progress = running.progress
	landing, err := a.manager.Land(ctx, f.request, f.repair)
	if errors.As(err, new(*land.UncheckedError)) {
		return fmt.Errorf("%w\n--no-verify applies without a check", err)
	}
	if err != nil {
		return err
	}
	a.printLanding(f.request, landing)
	if err := landing.Err(); err != nil {
		return fmt.Errorf("%w\n%s", err, landing.Remedy(f.repair, "--repair", "--no-verify"))
	}
	return nil
}

// askAboutProtected shows each protected file that the paths name, and adds those to which a person agrees.
func (a *app) askAboutProtected(ctx context.Context, chosen *land.Selection) error {
	layer, err := a.manager.Changes.Layer(ctx, *chosen)
	if err != nil {
		return err
	}
	named, err := layer.ProtectedAt(chosen.Paths)
	if len(named) > 0 && (!isTerminal(os.Stdin) || !isTerminal(os.Stdout)) {
		a.notice("Only a person may apply a protected file, and there is no terminal to ask on.")
		return nil
	}
	for _, change := range named {
		fmt.Print(patch.ForTerminal(change.Diff(), a.wantsColour()))
		if a.confirm(change.Name() + " is protected: something outside the sandbox runs or obeys it. Apply this change?") {
			chosen.Protected = append(chosen.Protected, change)
		}
	}
	return err
}

func (a *app) printLanding(request land.Request, landing land.Landing) {
	applied := 0
	for _, landed := range landing.Landed {
		a.printLanded(request, landed)
		applied += len(landed.Applied)
	}
	if landing.Checked != "" && applied > 0 {
		a.progress("Checked with " + landing.Checked)
	}
	for _, notice := range landing.Notices {
		a.notice(notice)
	}
	for _, refusal := range landing.Refused {
		if refusal.Output != "" {
			a.progress(refusal.Output)
		}
	}
	if applied == 0 && len(landing.Refused) == 0 {
		fmt.Fprintln(a.out, "Nothing is left to apply.")
	}
}

func (a *app) printLanded(request land.Request, landed land.Landed) {
	id := history.ShortID(landed.SessionID)
	heading := "session " + id
	if landed.Repaired {
		heading += ", after a repair"
	}
	if landed.Commit != "" {
		fmt.Fprintf(a.out, "%s: commit %.12s on %s\n", heading, landed.Commit, request.Branch)
	} else if len(request.Sessions) > 1 || landed.Repaired {
		fmt.Fprintln(a.out, heading+":")
	}
	for _, path := range landed.Applied {
		fmt.Fprintln(a.out, "applied ", patch.Quote(string(path)))
	}
	for _, withheld := range landed.Withheld {
		fmt.Fprintf(a.out, "withheld %s: %s\n", patch.Quote(string(withheld.Path)), withheld.Reason)
	}
	for _, path := range landed.Discarded {
		a.notice(fmt.Sprintf("%s lost content that no commit holds; `paddock undo %s` brings it back.",
			patch.Quote(string(path)), id))
	}
}

func (a *app) undo() *cobra.Command {
	return &cobra.Command{
		Use:               "undo ID...",
		Short:             "Take each session's last apply or commit back, and stage its changes again",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeIDs,
		RunE: func(command *cobra.Command, args []string) error {
			ids, err := a.fullIDs(command.Context(), args)
			if err != nil {
				return err
			}
			all, err := a.manager.Changes.Undo(command.Context(), ids...)
			for _, undone := range all {
				if undone.Branch != "" {
					fmt.Fprintf(a.out, "session %s: taken off %s\n", history.ShortID(undone.SessionID), undone.Branch)
				}
				for _, path := range undone.Paths {
					fmt.Fprintln(a.out, "undone", patch.Quote(string(path)))
				}
			}
			return err
		},
	}
}
