package client

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Ollama's /v1 sets temperature and top_p to 1 unless a request has them, whatever the model's own are.
// So the client asks Ollama for those, and sends them.

// ollamaDefaults hold in Ollama's own API, for a model that names none.
var ollamaDefaults = map[string]string{"temperature": "0.8", "top_p": "0.9"}

// ollamaModel is what Ollama tells of a model.
type ollamaModel struct {
	Modelfile string
	// Parameters has a name and a value on each line.
	Parameters   string
	Capabilities []string
}

func fromOllama(reply model.Reply) bool { return reply.Fingerprint == "fp_ollama" }

func (c *Client) isOnOllamasPort() bool {
	address, err := url.Parse(c.BaseURL)
	return err == nil && address.Port() == "11434"
}

// meetOllama adopts the model's own settings, the first time that it is called.
// It reports whether a reply that came without them should be asked for again.
func (c *Client) meetOllama(ctx context.Context, messages []model.Message) (changed bool) {
	if c.isOllama {
		return false
	}
	c.isOllama = true
	var shown ollamaModel
	read := func(content io.Reader) *format.Fault {
		_ = json.NewDecoder(io.LimitReader(content, format.MaxReply)).Decode(&shown) // what is not told is not adopted
		return nil
	}
	question := jsonx.Raw(map[string]string{"model": c.Model})
	_ = c.send(ctx, format.TargetAbove(c.Backend, "/api/show"), question, read) // the request that follows reports a failure
	lacksVision := shown.Capabilities != nil && !slices.Contains(shown.Capabilities, "vision")
	c.NoVision = c.NoVision || lacksVision
	own := map[string]string{}
	if shown.Modelfile != "" {
		own = maps.Clone(ollamaDefaults)
	}
	for line := range strings.Lines(shown.Parameters) {
		if pair := strings.Fields(line); len(pair) == 2 && ollamaDefaults[pair[0]] != "" && json.Valid([]byte(pair[1])) {
			own[pair[0]] = pair[1]
		}
	}
	body := format.Object{}
	for name, value := range own {
		body[name] = json.RawMessage(value)
	}
	changed = body["temperature"] != nil && c.ExtraBody["temperature"] == nil || lacksVision && countPictures(messages) > 0
	maps.Copy(body, c.ExtraBody)
	c.ExtraBody = body
	return changed
}
