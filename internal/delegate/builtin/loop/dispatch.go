package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// tool is a definition for the model, and the function behind it.
type tool struct {
	model.Tool
	run func(ctx context.Context, arguments []byte) (output, error)
	// reads is set if it changes nothing, so that it can run beside others of its kind.
	reads bool
}

// alsoCalled returns the tool with the names that other harnesses have for it.
func (t tool) alsoCalled(aliases string) tool {
	t.Aliases = strings.Fields(aliases)
	return t
}

func reading(t tool) tool {
	t.reads = true
	return t
}

// A mistake is a call that was not well formed.
type mistake struct{ error }

// output is what a tool returns. Only a command has an exit code.
type output struct {
	text     string
	exitCode *int
	// note says what the tool passed over.
	note string
}

func textOutput(text string, err error) (output, error) { return output{text: text}, err }

// parameter is an argument of a tool, as its JSON Schema has it.
type parameter struct {
	name     string
	required bool
	// aliases are other harnesses' names for it. An unlisted one is understood, but not offered.
	aliases     []string
	unlisted    bool
	Type        string     `json:"type"`
	Description string     `json:"description,omitempty"`
	Items       *parameter `json:"items,omitempty"`
}

func required(name, description string) parameter {
	return parameter{name: name, required: true, Type: "string", Description: description}
}

func optional(name, kind, description string) parameter {
	return parameter{name: name, Type: kind, Description: description}
}

func unlisted(name, kind string) parameter { return parameter{name: name, Type: kind, unlisted: true} }

func (p parameter) or(aliases string) parameter {
	p.aliases = strings.Fields(aliases)
	return p
}

// newTool decodes and checks a call's arguments before it hands them to run.
func newTool[Args any](
	name, description string,
	run func(context.Context, Args) (output, error),
	parameters ...parameter,
) tool {
	var properties, names []string
	needed := []string{}
	for _, p := range parameters {
		if p.unlisted {
			continue
		}
		// A map would sort them, and constrained decoding makes a model fill them in this order.
		properties = append(properties, fmt.Sprintf("%q:%s", p.name, jsonx.Raw(p)))
		names = append(names, p.name)
		if p.required {
			needed = append(needed, p.name)
		}
	}
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":%s}`, strings.Join(properties, ","), jsonx.Raw(needed))
	return tool{
		Tool: model.Tool{Name: name, Description: description, Parameters: json.RawMessage(schema)},
		run: func(ctx context.Context, arguments []byte) (output, error) {
			read := readArguments(arguments, parameters)
			var note string
			if len(read.unknown) > 0 {
				note = fmt.Sprintf("%s has no argument %s, so that had no effect; its arguments are %s",
					name, text.Line(strings.Join(read.unknown, ", "), 200), strings.Join(names, ", "))
			}
			for _, key := range needed {
				if read.values[key] == nil && read.err == nil {
					read.err = fmt.Errorf("%s needs %q; its arguments are %s", name, key, strings.Join(names, ", "))
				}
			}
			args, err := decodeArguments[Args](read)
			if err != nil {
				return output{note: note}, mistake{err}
			}
			out, err := run(ctx, args)
			out.note = note
			return out, err
		},
	}
}

func definitions(tools []tool) (defined []model.Tool) {
	for _, t := range tools {
		defined = append(defined, t.Tool)
	}
	return defined
}

func dispatch(ctx context.Context, tools []tool, call model.ToolCall) (output, error) {
	if call.Malformed != "" {
		return output{}, mistake{errors.New("the arguments were cut off or are not a JSON object, " +
			"so the call did not run; send it again, in smaller parts if it is long")}
	}
	var names []string
	for _, t := range tools {
		if t.Name == call.Function.Name {
			return t.run(ctx, []byte(call.Function.Arguments))
		}
		names = append(names, t.Name)
	}
	unknown := text.Clip(call.Function.Name, 100)
	return output{}, mistake{fmt.Errorf("there is no tool %q; the tools are: %s", unknown, strings.Join(names, ", "))}
}

func describeCall(call model.ToolCall) report.Step {
	step := report.Step{
		Kind:      report.ToolStarted,
		CallID:    call.ID,
		Tool:      call.Function.Name,
		Arguments: cmp.Or(call.Malformed, string(call.Function.Arguments)),
	}
	if step.Tool == bashTool {
		// dispatch reports the errors.
		args, _ := decodeArguments[bashArgs](readArguments([]byte(call.Function.Arguments), bashParameters()))
		step.Command, _ = args.script()
	}
	return step
}

// arguments is what a model gave a tool, under the tool's own names.
type arguments struct {
	values map[string]json.RawMessage
	// unknown has the quoted names that mean nothing to the tool.
	unknown []string
	err     error
}

// wrappers are keys under which a model may put all its arguments.
var wrappers = []string{"arguments", "args", "parameters", "params", "input", "properties"}

func readArguments(raw []byte, parameters []parameter) arguments {
	given, _ := jsonx.Lenient[map[string]json.RawMessage](raw) // the client passes on only objects
	for _, key := range wrappers {
		if inner, err := jsonx.Lenient[map[string]json.RawMessage](given[key]); err == nil && len(given) == 1 {
			given = inner
		}
	}
	read := arguments{values: map[string]json.RawMessage{}}
	sources := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(parameters, func(p parameter) bool { return p.isCalled(key) })
		switch {
		case string(given[key]) == "null":
		case i < 0:
			read.unknown = append(read.unknown, strconv.Quote(key))
		default:
			p := parameters[i]
			value := p.asItsType(given[key])
			if earlier := read.values[p.name]; earlier != nil && string(earlier) != string(value) {
				read.err = fmt.Errorf("%q and %q disagree; give only %q", sources[p.name], key, p.name)
			}
			read.values[p.name] = value
			sources[p.name] = key
		}
	}
	return read
}

func (p parameter) isCalled(key string) bool {
	folded := text.Folded(key)
	isIt := func(name string) bool { return text.Folded(name) == folded }
	return isIt(p.name) || slices.ContainsFunc(p.aliases, isIt)
}

// asItsType puts a number or a boolean in quotes where a text is wanted, and takes 0 and 1 for a boolean.
func (p parameter) asItsType(value json.RawMessage) json.RawMessage {
	isBare := value[0] != '"' && value[0] != '{' && value[0] != '['
	switch {
	case p.Type == "string" && isBare:
		return jsonx.Raw(string(value))
	case p.Type == "boolean" && (string(value) == "0" || string(value) == "1"):
		return jsonx.Raw(string(value) == "1")
	}
	return value
}

func decodeArguments[Args any](read arguments) (args Args, _ error) {
	if read.err != nil {
		return args, read.err
	}
	return jsonx.Lenient[Args](jsonx.Loosen[Args](jsonx.Object(read.values)))
}
