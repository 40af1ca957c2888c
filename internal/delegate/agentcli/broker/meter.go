package broker

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
)

// usage is a provider's count, in either API.
type usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
	// The Messages API counts these beside the input.
	Read     int `json:"cache_read_input_tokens"`
	Written  int `json:"cache_creation_input_tokens"`
	Creation struct {
		Hour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	// The Responses API counts these within it.
	Details struct {
		Read    int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
}

// A meter reads one reply of either API. Counts in a stream are totals so far.
type meter struct {
	price.Tokens
	// fresh is the part of the prompt that was neither read from the cache nor written to it.
	fresh    int
	answered bool
	// final is set once the provider has counted the output. Until then events stands in.
	final bool
	// events counts the bytes of a stream's data.
	events int
	// unread holds lines that are no JSON alone, as in a body that is indented.
	unread []byte
}

func (m *meter) addLine(line []byte) {
	data, isEvent := bytes.CutPrefix(line, []byte("data:"))
	if !isEvent {
		if m.events == 0 && len(m.unread) < maxLine {
			m.unread = append(m.unread, line...)
		}
		return
	}
	m.events += len(data)
	if bytes.Contains(data, []byte(`"usage"`)) {
		m.parse(data)
	}
}

func (m *meter) parse(data []byte) {
	var payload struct {
		Usage             *usage
		Message, Response struct{ Usage *usage }
	}
	_ = json.Unmarshal(data, &payload) // what cannot be read is estimated
	for _, u := range []*usage{payload.Message.Usage, payload.Usage, payload.Response.Usage} {
		if u == nil {
			continue
		}
		m.fresh = max(m.fresh, u.Input-u.Details.Read-u.Details.Written)
		m.Output = max(m.Output, u.Output)
		m.Read = max(m.Read, u.Read, u.Details.Read)
		m.Written = max(m.Written, u.Written, u.Details.Written)
		m.WrittenForAnHour = max(m.WrittenForAnHour, u.Creation.Hour)
		m.final = u != payload.Message.Usage // that one comes at the start of a stream
	}
}

// total estimates, on the high side, what the provider did not count.
func (m *meter) total(requestBytes int) price.Tokens {
	if m.events == 0 {
		m.parse(m.unread)
	}
	m.Prompt = cmp.Or(m.fresh+m.Read+m.Written, requestBytes/model.BytesPerToken)
	if !m.final {
		const framedBytesPerToken = 20
		m.Output = max(m.Output, (m.events+len(m.unread))/framedBytesPerToken)
	}
	return m.Tokens
}
