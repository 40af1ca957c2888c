package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	// parameters is nil for a tool of the caller's own.
	parameters []parameter
	// cut, if set, shortens a result to about room bytes. Otherwise its middle is left out.
	cut func(result string, room int) string
}

// alsoCalled returns the tool with the names that other harnesses have for it.
func (t tool) alsoCalled(aliases string) tool {
	t.Aliases = strings.Fields(aliases)
	return t
}

func reading(t tool, cut func(string, int) string) tool {
	t.OnlyReads = true
	t.cut = cut
	return t
}

// A mistake is a call that was not well formed.
type mistake struct{ error }

// output is what a tool returns. Only a command has an exit code.
type output struct {
	text     string
	exitCode *int
	// note says what the tool passed over.
	note     string
	pictures []model.Picture
	// cut is the tool's.
	cut func(result string, room int) string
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
		Tool:       model.Tool{Name: name, Description: description, Parameters: json.RawMessage(schema)},
		parameters: parameters,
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
			if err := t.refuseUnhonoured(call.Function.Arguments); err != nil {
				return output{}, mistake{err}
			}
			out, err := t.run(ctx, []byte(call.Function.Arguments))
			if meant := onlyToolThatTakes(call.Function.Arguments, tools, err); meant != "" && meant != t.Name {
				out.note = fmt.Sprintf("those are the arguments of %s; if you mean that tool, call it", meant)
			}
			out.cut = t.cut
			if t.cut == nil {
				out.cut = text.Ends
			}
			return out, err
		}
		names = append(names, t.Name)
	}
	unknown := text.Clip(call.Function.Name, 100)
	return output{}, mistake{fmt.Errorf("there is no tool %q; the tools are: %s", unknown, strings.Join(names, ", "))}
}

// onlyToolThatTakes returns the one tool whose arguments a call has, if the tool that it names has refused those.
// A server's parser can give a call the name of its neighbour.
func onlyToolThatTakes(arguments model.Arguments, tools []tool, refusal error) (name string) {
	if !errors.As(refusal, new(mistake)) {
		return ""
	}
	for _, t := range tools {
		read := readArguments([]byte(arguments), t.parameters)
		isMissing := func(p parameter) bool { return p.required && read.values[p.name] == nil }
		if len(read.values) < 2 || len(read.unknown) > 0 || slices.ContainsFunc(t.parameters, isMissing) {
			continue
		}
		if name != "" {
			return ""
		}
		name = t.Name
	}
	return name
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
