package builtin

import (
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/model"
)

// Backend returns an endpoint of the user's settings as the loop takes it.
func Backend(e config.Endpoint) model.Backend {
	return model.Backend{
		BaseURL:       e.BaseURL,
		Model:         e.Model,
		APIKey:        e.APIKey,
		Headers:       e.Headers,
		ExtraBody:     e.ExtraBody,
		Price:         e.Price,
		ContextTokens: e.ContextTokens,
		API:           e.API,
		Effort:        e.Effort,
		NoStream:      e.NoStream,
		CachePoints:   e.CachePoints,
		IdleTimeout:   e.IdleTimeout,
	}
}
