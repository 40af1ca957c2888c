package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/text"
)

func (a *app) prices() *cobra.Command {
	var backend string
	update := &cobra.Command{
		Use:   "update",
		Short: "Refresh pricing.json from a backend's model list",
		Long:  "Refresh pricing.json from a backend's model list, which must have prices in OpenRouter's format.\nPrices that you entered yourself stay as they are.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := a.host.Config()
			if err != nil {
				return err
			}
			updated, path, err := settings.UpdatePrices(backend, func(e config.Endpoint) (map[string]config.Price, error) {
				listed, err := (&client.Client{Backend: model.Backend{BaseURL: e.BaseURL, APIKey: e.APIKey, Headers: e.Headers}}).Prices(command.Context())
				prices := map[string]config.Price{}
				for name, price := range listed {
					prices[name] = config.Price(price)
				}
				return prices, err
			})
			if err == nil {
				fmt.Fprintf(a.out, "Wrote %s to %s\n", text.Count(updated, "price"), path)
			}
			return err
		},
	}
	update.Flags().StringVar(&backend, "backend", "", "ask this backend instead of the default")
	_ = update.RegisterFlagCompletionFunc("backend", a.completeBackend)
	return group("prices", "Keep the prices of models current", update)
}
