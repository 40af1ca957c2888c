package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/text"
)

// addBackendCompletion lets a shell complete the command's --backend.
func (a *app) addBackendCompletion(command *cobra.Command) {
	_ = command.RegisterFlagCompletionFunc("backend", a.completeBackend) // fails only for an unknown flag
}

func (a *app) completeBackend(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if settings, err := a.host.Config(); err == nil {
		names, _ = settings.BackendNames() // a shell has no place for errors
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeID offers the latest ids as the first argument, and files after that.
func (a *app) completeID(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeIDs(command, nil, "")
}

// completeIDs offers the latest ids as any argument.
func (a *app) completeIDs(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	rows, _ := a.manager.History.Recent(command.Context(), 50) // a shell has no place for errors
	var ids []string
	for _, row := range rows {
		id := cmp.Or(row.SessionID, strconv.FormatInt(row.ID, 10))
		ids = append(ids, id+"\t"+text.Line(row.Task, 50))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
