package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
)

// callFragment is a piece of a tool call. Its index and its id may each be missing, constant or new every time.
type callFragment struct {
	Index *int `json:"index"`
	model.ToolCall
}

// partialCall is a tool call whose arguments are still coming.
type partialCall struct {
	model.ToolCall
	index     *int
	arguments []byte
	// latest is the last piece of the arguments, and appends is set once a piece did not start with the one before.
	latest  string
	appends bool
}

func (a *assembler) joinCall(fragment callFragment, whole bool) {
	call := a.continuedBy(fragment)
	if call == nil || whole {
		call = &partialCall{index: fragment.Index}
		a.calls = append(a.calls, call)
	}
	if len(call.arguments) == 0 { // later fragments only repeat these
		a.kept += len(fragment.ID) + len(fragment.Function.Name)
	}
	call.ID = cmp.Or(call.ID, fragment.ID)
	call.addToName(fragment.Function.Name)
	if piece := string(fragment.Function.Arguments); piece != "" {
		call.appends = call.appends || !strings.HasPrefix(piece, call.latest)
		call.latest = piece
		call.arguments = append(call.arguments, piece...)
	}
	if format.Present(fragment.ExtraContent) {
		call.ExtraContent = fragment.ExtraContent
	}
	a.kept += len(fragment.Function.Arguments) + len(fragment.ExtraContent)
}

// addToName takes a name that comes again, or in pieces before the arguments.
func (c *partialCall) addToName(piece string) {
	name := &c.Function.Name
	switch {
	case *name != "" && len(c.arguments) > 0:
	case strings.HasPrefix(piece, *name):
		*name = piece
	default:
		*name += piece
	}
}

// continuedBy returns the call that a fragment continues, or nil if it starts one.
func (a *assembler) continuedBy(fragment callFragment) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if fragment.Index == nil || call.index == nil || *fragment.Index == *call.index {
			if call.isFollowedBy(fragment) {
				return nil
			}
			return call
		}
	}
	if len(a.calls) == 0 || fragment.Function.Name != "" {
		return nil
	}
	// The index counts the fragments, if this one cannot start a call.
	last := a.calls[len(a.calls)-1]
	isForeign := fragment.ID != "" && fragment.ID != last.ID
	if fragment.Function.Arguments == "" && isForeign || last.complete() {
		return nil
	}
	return last
}

// isFollowedBy reports whether a fragment at the call's own index starts another call.
func (c *partialCall) isFollowedBy(fragment callFragment) bool {
	name := fragment.Function.Name
	opens := strings.HasPrefix(strings.TrimSpace(string(fragment.Function.Arguments)), "{")
	anotherID := fragment.ID != "" && c.ID != "" && fragment.ID != c.ID
	switch {
	case name == "":
		return anotherID && opens && c.complete() && string(c.arguments) != "{}"
	case anotherID:
		goesOn := name == c.Function.Name && len(c.arguments) > 0 && !opens && fragment.Function.Arguments != ""
		return !goesOn
	}
	return fragment.ID == "" && c.Function.Name != "" && c.complete()
}

func (c *partialCall) complete() bool { return isObject(c.arguments) }

func isObject(arguments []byte) bool {
	return bytes.HasSuffix(bytes.TrimSpace(arguments), []byte("}")) && json.Valid(arguments)
}

// wholeArguments takes the last piece alone where that repeats all the others.
func (c *partialCall) wholeArguments() model.Arguments {
	if c.complete() || !isObject([]byte(c.latest)) {
		return model.Arguments(c.arguments)
	}
	var earlier, latest bytes.Buffer
	errEarlier := json.Compact(&earlier, c.arguments[:len(c.arguments)-len(c.latest)])
	_ = json.Compact(&latest, []byte(c.latest)) // it is valid
	if !c.appends || errEarlier == nil && earlier.String() == latest.String() {
		return model.Arguments(c.latest)
	}
	return model.Arguments(c.arguments)
}

// wholeCalls leaves out a call that came a second time, under its own id.
func (a *assembler) wholeCalls() (calls []model.ToolCall) {
	for _, call := range a.calls {
		call.Function.Arguments = call.wholeArguments()
		isSame := func(other model.ToolCall) bool { return other.ID == call.ID && other.Function == call.Function }
		if call.ID == "" || !slices.ContainsFunc(calls, isSame) {
			calls = append(calls, call.ToolCall)
		}
	}
	return calls
}
