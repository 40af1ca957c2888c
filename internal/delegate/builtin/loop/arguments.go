package loop

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// arguments is what a model gave a tool, under the tool's own names.
type arguments struct {
	values map[string]json.RawMessage
	// unknown has the quoted names that mean nothing to the tool.
	unknown []string
	err     error
}

var (
	// wrappers are keys under which a model may put all its arguments, and labels those with which it names the call again.
	wrappers = []string{"arguments", "args", "parameters", "params", "input", "properties"}
	labels   = []string{"name", "function", "tool", "type"}
)

// unwrapped returns the arguments that a model has given, also if it has put them into a further object.
func unwrapped(raw []byte) map[string]json.RawMessage {
	given, _ := jsonx.Lenient[map[string]json.RawMessage](raw) // the client passes on only objects
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(given)), func(key string) bool { return slices.Contains(labels, key) })
	if len(keys) != 1 || !slices.Contains(wrappers, keys[0]) {
		return given
	}
	if inner, err := jsonx.Lenient[map[string]json.RawMessage](given[keys[0]]); err == nil {
		return inner
	}
	return given
}

func readArguments(raw []byte, parameters []parameter) arguments {
	given := unwrapped(raw)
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

var (
	// changesWhatIsDone matches the names of arguments that say where a change goes, or that it is only to be tried.
	changesWhatIsDone = text.Pattern(
		`^(?:append|prepend|insert|position|after|before|dry|preview|simulat|whatif)|range$|^(?:check|validate)only$`)
	switchedOff = text.Pattern(`(?i)^"?(?:false|null|0|)"?$`)
)

// refuseUnhonoured stops a call that would, without one of its arguments, make another change than the model meant.
func (t tool) refuseUnhonoured(raw model.Arguments) error {
	if t.OnlyReads || t.parameters == nil {
		return nil
	}
	given := unwrapped([]byte(raw))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if changesWhatIsDone().MatchString(text.Folded(key)) && !switchedOff().Match(given[key]) {
			return fmt.Errorf("nothing was done, since %s cannot honour %s; do without it", t.Name, text.Line(key, 40))
		}
	}
	return nil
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
