package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// TestCommandsAndFlags holds them to a list, from which a release may drop nothing.
func TestCommandsAndFlags(t *testing.T) {
	var list strings.Builder
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		list.WriteString(command.CommandPath())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			list.WriteString(strings.TrimSuffix(" --"+flag.Name+" -"+flag.Shorthand, " -"))
		})
		list.WriteString("\n")
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit(new(app).root())
	testenv.Snapshot(t, "testdata/commands.txt", list.String())
}
