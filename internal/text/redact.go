package text

import "strings"

// shortestSecret keeps a placeholder such as "none", or a header such as "Accept: json",
// from blanking that word everywhere.
const shortestSecret = 8

// Redact blanks each of the secrets, which may start with "Bearer ".
func Redact(s string, secrets ...string) string {
	for _, secret := range secrets {
		secret = strings.TrimPrefix(secret, "Bearer ")
		if len(secret) >= shortestSecret {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	return s
}
