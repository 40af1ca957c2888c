package chat

import (
	"cmp"
	"encoding/json"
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
	runaway             format.RunawayWatch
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
		if fault := a.watch(d); fault != nil {
			return fault
		}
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

func (a *assembler) watch(d *delta) *format.Fault {
	if len(d.ToolCalls) > 0 {
		return a.runaway.AddArguments(string(d.ToolCalls[0].Function.Arguments))
	}
	return a.runaway.AddWords(string(d.Content) + *cmp.Or(d.ReasoningContent, d.Reasoning, new("")))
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
	m.ToolCalls = a.wholeCalls()
	return model.Reply{Message: m, Usage: a.usage, Truncated: format.IsCutOff(a.finish), Fingerprint: a.fingerprint}
}
