package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/text"
)

func (a *app) prices() *cobra.Command {
	var backend string
	update := withoutArguments("update", "Refresh pricing.json from a backend's model list", func(ctx context.Context) error {
		updated, path, err := a.manager.UpdatePrices(ctx, backend)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.out, "Wrote %s to %s\n", text.Count(updated, "price"), path)
		return nil
	})
	update.Long = "Refresh pricing.json from a backend's model list, which must have prices in OpenRouter's format.\n" +
		"Prices that you entered yourself stay as they are."
	update.Flags().StringVar(&backend, "backend", "", "ask this backend instead of the default")
	a.addBackendCompletion(update)
	return group("prices", "Keep the prices of models current", update)
}
