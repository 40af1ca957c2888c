package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// decodeArguments is strict: the library's own getters would take a bad value for the default.
func decodeArguments[Args any](tool mcp.Tool, raw json.RawMessage) (Args, error) {
	raw = withoutHostKeys(raw)
	args, err := jsonx.Strict[Args](jsonx.Loosen[Args](raw))
	if err != nil {
		return args, fmt.Errorf("arguments of %s: %w", tool.Name, err)
	}
	given, _ := jsonx.Lenient[map[string]json.RawMessage](raw) // it has just been read as an object
	for _, key := range tool.InputSchema.Required {
		if value := string(given[key]); value == "" || value == "null" {
			return args, fmt.Errorf("%s needs the argument %q", tool.Name, key)
		}
	}
	return args, nil
}

// withoutHostKeys drops the argument that Gemini CLI adds to every call, for its own scheduling.
func withoutHostKeys(raw json.RawMessage) json.RawMessage {
	const key = "wait_for_previous"
	if !bytes.Contains(raw, []byte(key)) {
		return raw
	}
	fields, err := jsonx.Strict[map[string]json.RawMessage](raw)
	if err != nil {
		return raw
	}
	delete(fields, key)
	return jsonx.Object(fields)
}

// A bounds is the range of an optional number, and its value if it is left out.
type bounds struct{ low, high, fallback int }

// within returns an optional number, and refuses one out of range.
func within(name string, value *jsonx.Int, b bounds) (int, error) {
	if value == nil {
		return b.fallback, nil
	}
	number := int(*value)
	if number < b.low || number > b.high {
		return 0, fmt.Errorf("%s must be from %d to %d, not %d", name, b.low, b.high, number)
	}
	return number, nil
}

// position returns an optional offset, which is 0 by default.
func position(name string, value *jsonx.Int) (int, error) {
	return within(name, value, bounds{high: math.MaxInt32})
}

// oneOf refuses a value that is not among the choices.
func oneOf(name, value string, choices []string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%s must be one of %s", name, strings.Join(choices, ", "))
	}
	return nil
}

// emptyOrOneOf is oneOf for an argument that may be left out.
func emptyOrOneOf(name, value string, choices []string) error {
	if value == "" {
		return nil
	}
	return oneOf(name, value, choices)
}

// contentOf returns a string's own text, and any other value as JSON.
func contentOf(value json.RawMessage) string {
	if s, err := jsonx.Lenient[string](value); err == nil {
		return s
	}
	return string(value)
}
