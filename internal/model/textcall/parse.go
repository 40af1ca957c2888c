package textcall

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// parseAt reads the call that starts at an offset. If there is a value that is no call, the result's end is after that.
func parseAt(said string, start int) (call written, isCall bool) {
	rest := said[start:]
	var length int
	switch rest[0] {
	case '<':
		call, length = parseMarkup(rest)
	case '{':
		call, length = parseObject(rest)
	default:
		call, length = parseFunction(rest)
	}
	call.start = start
	call.end = start + length
	return call, call.name != ""
}

// parseObject reads {"name": ..., "arguments": ...}, as JSON or as Python writes it.
func parseObject(s string) (written, int) {
	r := reader{rest: s}
	value := r.value(0)
	if r.failed {
		return written{}, 0
	}
	return callIn(value), len(s) - len(r.rest)
}

func callIn(object string) (call written) {
	fields, _ := jsonx.Lenient[map[string]json.RawMessage]([]byte(object))
	for key, value := range fields {
		switch key {
		case "name", "tool", "tool_name", "function", "action":
			if value[0] == '{' {
				return callIn(string(value))
			}
			call.name, _ = jsonx.Lenient[string](value)
		case "arguments", "parameters", "params", "args", "input", "action_input", "tool_input":
			call.arguments = string(value)
		case "type", "id":
		default:
			return written{} // such as the description in a tool's definition
		}
	}
	if call.arguments == "" || strings.Contains(call.arguments, `"properties":`) && strings.Contains(call.arguments, `"object"`) {
		return written{}
	}
	return call
}

var (
	functionName = text.Pattern(`^[ \t]*\[?([\w.]+)\(\s*`)
	keyword      = text.Pattern(`^(\w+)\s*=`)
)

// parseFunction reads name(key=value, ...) or name({...}), if nothing but another call follows on its line.
func parseFunction(s string) (written, int) {
	name := functionName().FindStringSubmatch(s)
	r := reader{rest: s[len(name[0]):]}
	var arguments string
	if strings.HasPrefix(r.rest, "{") {
		arguments = r.value(0)
		r.expect(")")
	} else {
		arguments = "{" + r.list(")", r.keywordArgument) + "}"
	}
	after, _, _ := strings.Cut(r.rest, "\n")
	if r.failed || !strings.HasPrefix(after, ",") && !onlyWrapping().MatchString(after) {
		return written{}, 0
	}
	return written{name: name[1], arguments: arguments}, len(s) - len(r.rest)
}

// A markup is one vendor's tags for a call.
type markup struct{ call, argument pattern }

var markups = []markup{
	{
		text.Pattern(`(?s)^<function=([\w.]+)>(.*?)</function>`),
		text.Pattern(`(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>`),
	},
	{
		text.Pattern(`(?s)^<(?:\w+:)?invoke name="([\w.]+)">(.*?)</(?:\w+:)?invoke>`),
		text.Pattern(`(?s)<(?:\w+:)?parameter name="(\w+)">(.*?)</(?:\w+:)?parameter>`),
	},
	{
		text.Pattern(`(?s)^<tool_call>\s*([\w.]+)\s*(<arg_key>.*?)?</tool_call>`),
		text.Pattern(`(?s)<arg_key>(\w+)</arg_key>\s*<arg_value>(.*?)</arg_value>`),
	},
}

// parseMarkup gives each argument as a string, which the tools turn into a number or a boolean.
func parseMarkup(s string) (written, int) {
	for _, m := range markups {
		call := m.call().FindStringSubmatch(s)
		if call == nil {
			continue
		}
		// Llama puts JSON between the same tags.
		if body := strings.TrimSpace(call[2]); strings.HasPrefix(body, "{") {
			return written{name: call[1], arguments: body}, len(call[0])
		}
		if strings.TrimSpace(m.argument().ReplaceAllString(call[2], "")) != "" {
			break
		}
		arguments := map[string]string{}
		for _, argument := range m.argument().FindAllStringSubmatch(call[2], -1) {
			arguments[argument[1]] = argument[2]
		}
		return written{name: call[1], arguments: string(jsonx.Raw(arguments))}, len(call[0])
	}
	return written{}, 0
}
