package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/mcpserver"
)

func (a *app) serve() *cobra.Command {
	var toolsets []string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP on standard input and output",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := mcpserver.New(a.manager, version(), toolsets)
			if err != nil {
				return usage(err)
			}
			return server.ServeStdio(command.Context(), os.Stdin, os.Stdout)
		},
	}
	command.Flags().StringSliceVar(&toolsets, "toolsets", mcpserver.DefaultToolsets, "the toolsets to offer")
	reserve(command, map[string]bool{"http": true})
	return command
}
