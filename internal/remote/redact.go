package remote

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/jsonx"
)

// shortestSecret keeps a header such as "Accept: json" from blanking that word.
const shortestSecret = 8

// guard notes the credentials in use, in case the agent repeats one.
func (j *Job) guard() {
	j.secrets = append(j.secrets, j.Target.Token)
	for _, value := range j.Target.Headers {
		j.secrets = append(j.secrets, strings.TrimPrefix(value, "Bearer "))
	}
}

func (j *Job) redact(s string) string {
	for _, secret := range j.secrets {
		if len(secret) >= shortestSecret {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	return s
}

func (j *Job) redactJSON(data []byte) []byte {
	if redacted := []byte(j.redact(string(data))); json.Valid(redacted) {
		return redacted
	}
	return jsonx.Raw("[redacted]")
}
