// Package builtin is Paddock's own delegate.
package builtin

import (
	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/config"
)

// Backend returns an endpoint of the user's settings as the loop takes it.
func Backend(e config.Endpoint) agent.Backend {
	return agent.Backend{
		BaseURL: e.BaseURL, Model: e.Model, APIKey: e.APIKey, Headers: e.Headers, ExtraBody: e.ExtraBody,
		Price: (*agent.Price)(e.Price), ContextTokens: e.ContextTokens, Responses: e.Responses, Effort: e.Effort,
		NoStream: e.NoStream, CachePoints: e.CachePoints, IdleTimeout: e.IdleTimeout,
	}
}
