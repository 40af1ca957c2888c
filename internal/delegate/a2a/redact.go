package a2a

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// noteSecrets notes the credentials in use, in case the agent repeats one.
func (r *remote) noteSecrets() {
	r.secrets = append(r.secrets, r.address.Token)
	r.secrets = slices.AppendSeq(r.secrets, maps.Values(r.address.Headers))
}

func (r *remote) redact(s string) string { return text.Redact(s, r.secrets...) }

func (r *remote) redactJSON(data []byte) []byte {
	if redacted := []byte(r.redact(string(data))); json.Valid(redacted) {
		return redacted
	}
	return jsonx.Raw("[redacted]")
}
