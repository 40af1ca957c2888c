package chat

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// blockCost stands for the memory of a block beyond its bytes.
const blockCost = 1 << 10

// details joins the fragments of OpenRouter's reasoning_details. A signature covers a block's whole text.
type details []*block

// block is one element of reasoning_details.
type block struct {
	fields format.Object
	// key names the field that is streamed, and text is its value so far.
	key  string
	text []byte
}

// streamedField returns the field that comes in pieces in a block of that type, if there is one.
func streamedField(blockType json.RawMessage) string {
	switch string(blockType) {
	case `"reasoning.text"`:
		return "text"
	case `"reasoning.summary"`:
		return "summary"
	}
	return ""
}

// add takes a delta's fragments, and returns how many bytes it kept.
func (d *details) add(raw json.RawMessage) (kept int) {
	var fragments []format.Object
	_ = json.Unmarshal(raw, &fragments) // what is not a list of objects is no reasoning
	for _, fields := range fragments {
		key := streamedField(fields["type"])
		b := d.continued(key, fields["index"])
		if b == nil {
			b = &block{fields: format.Object{}, key: key}
			*d = append(*d, b)
			kept += blockCost
		}
		for name, value := range fields {
			kept += b.add(name, value)
		}
	}
	return kept
}

// continued returns the last block if a fragment continues it, and else nil.
func (d *details) continued(key string, index json.RawMessage) *block {
	if len(*d) == 0 || key == "" {
		return nil
	}
	last := (*d)[len(*d)-1]
	if last.key != key || !bytes.Equal(last.fields["index"], index) {
		return nil
	}
	return last
}

// add takes one field of a fragment, and returns by how many bytes the block grew.
func (b *block) add(name string, value json.RawMessage) int {
	var piece string
	if b.key != "" && name == b.key && json.Unmarshal(value, &piece) == nil {
		b.text = append(b.text, piece...)
		return len(piece)
	}
	old, had := b.fields[name]
	if !had {
		b.fields[name] = value
		return len(name) + len(value)
	}
	if !format.Present(value) || string(value) == `""` {
		return 0
	}
	b.fields[name] = value
	return len(value) - len(old)
}

func (d *details) merged() json.RawMessage {
	var blocks []format.Object
	for _, b := range *d {
		fields := maps.Clone(b.fields)
		if b.key != "" {
			fields[b.key] = jsonx.Raw(string(b.text))
		}
		blocks = append(blocks, fields)
	}
	return jsonx.Raw(blocks)
}
