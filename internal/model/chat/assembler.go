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

// payload is one event of a stream, or a whole reply.
type payload struct {
	Choices []struct {
		Message, Delta *delta
		FinishReason   string                `json:"finish_reason"`
		Usage          *format.ReportedUsage `json:"usage"`
		Error          json.RawMessage       `json:"error"`
	}
	Usage       *format.ReportedUsage
	Error       json.RawMessage
	Fingerprint string `json:"system_fingerprint"`
}

// delta is a piece of a message, or all of it.
type delta struct {
	Content, Refusal model.Text
	ToolCalls        []callFragment `json:"tool_calls"`
	model.Echo
}

// callFragment is a piece of a tool call.
type callFragment struct {
	Index *int `json:"index"`
	model.ToolCall
}

// partialCall is a tool call whose arguments are still coming.
type partialCall struct {
	model.ToolCall
	index     *int
	arguments []byte
}

// streamedText is a field that comes in pieces.
type streamedText struct {
	came bool
	text strings.Builder
}

// add returns how many bytes it kept.
func (s *streamedText) add(fragment *string) int {
	if fragment == nil {
		return 0
	}
	s.came = true
	s.text.WriteString(*fragment)
	return len(*fragment)
}

// value tells an empty field from a missing one: some providers refuse a history without it.
func (s *streamedText) value() *string {
	if !s.came {
		return nil
	}
	return new(s.text.String())
}

// assembler joins the deltas of a chat completion.
type assembler struct {
	content                     strings.Builder
	reasoningContent, reasoning streamedText
	details                     details
	echo                        model.Echo
	calls                       []*partialCall
	// kept counts the bytes in the fields above.
	kept                int
	finish, fingerprint string
	usage               *model.Usage
}

func (a *assembler) Add(data []byte, whole bool) *format.Fault {
	var p payload
	err := json.Unmarshal(data, &p)
	usage := p.Usage.Usage()
	a.usage = cmp.Or(usage, a.usage)
	a.fingerprint = cmp.Or(p.Fingerprint, a.fingerprint)
	switch {
	case format.Present(p.Error), err != nil && format.ReportsError(data):
		return format.Classify(0, nil, data)
	case err != nil, whole && p.Choices == nil:
		return format.NotAReply(data)
	case len(p.Choices) == 0:
		return nil
	}
	choice := p.Choices[0]
	a.usage = cmp.Or(usage, choice.Usage.Usage(), a.usage)
	a.finish = cmp.Or(choice.FinishReason, a.finish)
	if format.Present(choice.Error) {
		return format.Classify(0, nil, choice.Error)
	}
	if d := cmp.Or(choice.Delta, choice.Message); d != nil {
		a.join(d, whole)
	}
	if a.kept > format.MaxReply || len(a.calls) > format.MaxCalls {
		return format.TooLarge()
	}
	return format.FinishFault(choice.FinishReason)
}

func (a *assembler) join(d *delta, whole bool) {
	said := string(d.Content + d.Refusal)
	a.content.WriteString(said)
	a.kept += len(said)
	a.kept += a.reasoningContent.add(d.ReasoningContent)
	a.kept += a.reasoning.add(d.Reasoning)
	if format.Present(d.ExtraContent) {
		a.echo.ExtraContent = d.ExtraContent
	}
	if whole && format.Present(d.ReasoningDetails) {
		a.echo.ReasoningDetails = d.ReasoningDetails
	} else {
		a.kept += a.details.add(d.ReasoningDetails)
	}
	// One call over the limit is enough to refuse the reply.
	for _, fragment := range d.ToolCalls[:min(len(d.ToolCalls), format.MaxCalls+1)] {
		a.joinCall(fragment, whole)
	}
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
	call.Function.Name = cmp.Or(call.Function.Name, fragment.Function.Name)
	call.arguments = append(call.arguments, fragment.Function.Arguments...)
	if format.Present(fragment.ExtraContent) {
		call.ExtraContent = fragment.ExtraContent
	}
	a.kept += len(fragment.Function.Arguments) + len(fragment.ExtraContent)
}

// continuedBy returns the call that a fragment continues, or nil if it starts one. Indexes may be missing, or all 0.
func (a *assembler) continuedBy(fragment callFragment) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if fragment.Index != nil && call.index != nil && *fragment.Index != *call.index {
			continue
		}
		anotherID := fragment.ID != "" && call.ID != "" && fragment.ID != call.ID
		namedAgain := fragment.ID == "" && fragment.Function.Name != "" && call.Function.Name != ""
		if anotherID || namedAgain && call.complete() {
			return nil
		}
		return call
	}
	return nil
}

func (c *partialCall) complete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}")) && json.Valid(c.arguments)
}

func (a *assembler) Begun() bool { return a.kept > 0 }
func (a *assembler) Ended() bool { return a.finish != "" }

func (a *assembler) Reply() model.Reply {
	m := model.Message{Content: model.Text(a.content.String()), Echo: a.echo}
	m.ReasoningContent = a.reasoningContent.value()
	m.Reasoning = a.reasoning.value()
	if len(a.details) > 0 {
		m.ReasoningDetails = a.details.merged()
	}
	for _, call := range a.calls {
		call.Function.Arguments = model.Arguments(call.arguments)
		m.ToolCalls = append(m.ToolCalls, call.ToolCall)
	}
	return model.Reply{Message: m, Usage: a.usage, Truncated: a.finish == "length", Fingerprint: a.fingerprint}
}
