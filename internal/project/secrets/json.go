package secrets

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

var (
	// opaqueKeys hold ids, media, and what the provider has signed, which must reach it as it is.
	opaqueKeys = []string{"id", "call_id", "tool_use_id", "signature", "thinking", "encrypted_content", "image_url"}
	// callKeys hold the arguments of a model's tool call, in the requests and the output of the agent CLIs.
	callKeys = []string{"input", "arguments", "command"}
)

// A jsonLevel is an object or an array that is being read.
type jsonLevel struct {
	isObject bool
	// key is that of the object's current member, and wantsKey is set between members.
	key      string
	wantsKey bool
}

// MaskJSON masks each string in an agent CLI's JSON, and leaves every other byte as it is.
// It masks what is not JSON as plain text.
func (m *Masker) MaskJSON(data []byte, place string) []byte {
	if m == nil {
		return data
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var masked []byte
	var levels []jsonLevel
	copied := 0
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(levels) == 0 {
			return append(masked, data[copied:]...)
		}
		if err != nil {
			return []byte(m.Mask(string(data), place))
		}
		content, isString := token.(string)
		last := len(levels) - 1
		switch {
		case token == json.Delim('{'), token == json.Delim('['):
			levels = append(levels, jsonLevel{isObject: token == json.Delim('{'), wantsKey: token == json.Delim('{')})
			continue
		case token == json.Delim('}'), token == json.Delim(']'):
			levels = levels[:last]
		case last >= 0 && levels[last].wantsKey:
			levels[last].key = content
			levels[last].wantsKey = false
			continue
		case isString:
			if changed := m.maskString(content, levels, place); changed != content {
				start := before + bytes.IndexByte(data[before:], '"')
				masked = append(masked, data[copied:start]...)
				masked = append(masked, `"`+jsonEscaped(changed)+`"`...)
				copied = int(decoder.InputOffset())
			}
		}
		if len(levels) > 0 {
			levels[len(levels)-1].wantsKey = levels[len(levels)-1].isObject
		}
	}
}

func (m *Masker) maskString(content string, levels []jsonLevel, place string) string {
	if len(levels) == 0 {
		return m.Mask(content, place)
	}
	key := levels[len(levels)-1].key
	isMedia := (key == "data" || key == "base64") && !strings.ContainsAny(content, " \n")
	if isMedia || slices.Contains(opaqueKeys, key) {
		return content
	}
	// At the top, "input" is the whole conversation.
	if slices.ContainsFunc(levels[1:], func(level jsonLevel) bool { return slices.Contains(callKeys, level.key) }) {
		m.NoteWritten(content)
	}
	return m.Mask(content, place)
}
