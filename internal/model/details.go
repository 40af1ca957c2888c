package model

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// blockCost stands for the memory of a block beyond its bytes.
const blockCost = 1 << 10

// details joins the fragments of OpenRouter's reasoning_details. A signature covers a block's whole text.
type details []*block

type block struct {
	fields object
	// key names the field that is streamed, and text is its value so far.
	key  string
	text []byte
}

var streamedField = map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}

// add takes a delta's fragments, and returns how many bytes it kept.
func (d *details) add(raw json.RawMessage) (kept int) {
	var fragments []object
	_ = json.Unmarshal(raw, &fragments) // what is not a list of objects is no reasoning
	for _, fields := range fragments {
		next := &block{fields: object{}, key: streamedField[string(fields["type"])]}
		if n := len(*d); n > 0 && next.key != "" && (*d)[n-1].key == next.key && bytes.Equal((*d)[n-1].fields["index"], fields["index"]) {
			next = (*d)[n-1]
		} else {
			*d, kept = append(*d, next), kept+blockCost
		}
		for name, value := range fields {
			var part string
			if next.key != "" && name == next.key && json.Unmarshal(value, &part) == nil {
				next.text, kept = append(next.text, part...), kept+len(part)
			} else if old, had := next.fields[name]; !had || present(value) && string(value) != `""` {
				next.fields[name], kept = value, kept+len(value)-len(old)
				if !had {
					kept += len(name)
				}
			}
		}
	}
	return kept
}

func (d details) merged() json.RawMessage {
	var blocks []object
	for _, b := range d {
		fields := maps.Clone(b.fields)
		if b.key != "" {
			fields[b.key] = jsonx.Raw(string(b.text))
		}
		blocks = append(blocks, fields)
	}
	return jsonx.Raw(blocks)
}
