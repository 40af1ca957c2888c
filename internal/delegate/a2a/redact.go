package a2a

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// guard notes the credentials in use, in case the agent repeats one.
func (j *Job) guard() {
	j.secrets = slices.AppendSeq(append(j.secrets, j.Target.Token), maps.Values(j.Target.Headers))
}

func (j *Job) redact(s string) string { return text.Redact(s, j.secrets...) }

func (j *Job) redactJSON(data []byte) []byte {
	if redacted := []byte(j.redact(string(data))); json.Valid(redacted) {
		return redacted
	}
	return jsonx.Raw("[redacted]")
}
