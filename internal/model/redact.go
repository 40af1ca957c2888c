package model

import (
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// shortestKey keeps a placeholder such as "lm-studio" from being blanked in a project's files.
const shortestKey = 16

var credentialHeader = text.Pattern(`(?i)auth|key|token|secret|cookie`)

// Redact blanks the backend's credentials in a text that is to be logged or shown to a model.
func (c *Client) Redact(s string) string { return c.redact(s, true) }

// redact blanks every header and short keys too, unless it must keep a file's text intact.
func (c *Client) redact(s string, sparing bool) string {
	secrets := []string{c.APIKey}
	if parsed, err := url.Parse(c.BaseURL); err == nil {
		password, _ := parsed.User.Password()
		secrets = append(secrets, password)
	}
	for name, value := range c.Headers {
		if !sparing || credentialHeader().MatchString(name) {
			secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	return text.Redact(s, slices.DeleteFunc(secrets, func(secret string) bool {
		return sparing && (len(secret) < shortestKey || !strings.ContainsAny(secret, "0123456789"))
	})...)
}
