package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/text"
)

func (a *app) prices() *cobra.Command {
	var backend string
	update := &cobra.Command{
		Use:   "update",
		Short: "Refresh pricing.json from a backend's model list",
		Long: "Refresh pricing.json from a backend's model list, which must have prices in OpenRouter's format.\n" +
			"Prices that you entered yourself stay as they are.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			updated, path, err := a.manager.UpdatePrices(command.Context(), backend)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Wrote %s to %s\n", text.Count(updated, "price"), path)
			return nil
		},
	}
	update.Flags().StringVar(&backend, "backend", "", "ask this backend instead of the default")
	a.addBackendCompletion(update)
	return group("prices", "Keep the prices of models current", update)
}
