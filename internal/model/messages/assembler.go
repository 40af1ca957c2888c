package messages

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// keptBlock is a block of a reply as the log keeps it. Of a call it keeps only the place.
type keptBlock struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
}

// A partialBlock is a block whose text, thinking or input may still be coming.
type partialBlock struct {
	keptBlock
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`

	index    int64
	streamed strings.Builder
}

// assembler joins the events of a message. The library's own would refuse a call that was cut off.
type assembler struct {
	blocks []*partialBlock
	// kept counts their bytes.
	kept  int
	usage format.ReportedUsage
	// stopReason comes with the final count of the output.
	stopReason string
	runaway    format.RunawayWatch
}

func (a *assembler) Add(data []byte, whole bool) *format.Fault {
	if format.ReportsError(data) {
		return classify(data)
	}
	var fault *format.Fault
	if whole {
		fault = a.addWhole(data)
	} else {
		fault = a.addEvent(data)
	}
	if a.kept > format.MaxReply || len(a.blocks) > 2*format.MaxCalls {
		return format.TooLarge()
	}
	return cmp.Or(fault, format.FinishFault(a.stopReason))
}

// statuses holds the status that each lasting error would have had, if the response had not begun.
var statuses = map[string]int{
	"invalid_request_error": http.StatusBadRequest,
	"authentication_error":  http.StatusUnauthorized,
	"billing_error":         http.StatusPaymentRequired,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"request_too_large":     http.StatusRequestEntityTooLarge,
}

func classify(data []byte) *format.Fault {
	reported, _ := jsonx.Lenient[struct{ Error struct{ Type string } }](data)
	return format.Classify(statuses[reported.Error.Type], nil, data)
}

func (a *assembler) addWhole(data []byte) *format.Fault {
	var message anthropic.Message
	if err := json.Unmarshal(data, &message); err != nil || !message.JSON.Content.Valid() {
		return format.NotAReply(data)
	}
	for i, content := range message.Content {
		a.start(int64(i), content.RawJSON())
	}
	a.count(message.Usage.RawJSON())
	a.stopReason = cmp.Or(string(message.StopReason), "end_turn")
	return nil
}

func (a *assembler) addEvent(data []byte) *format.Fault {
	var event anthropic.MessageStreamEventUnion
	if err := json.Unmarshal(data, &event); err != nil || event.Type == "" {
		return format.NotAReply(data)
	}
	switch event.Type {
	case "message_start":
		a.count(event.Message.Usage.RawJSON())
	case "content_block_start":
		a.start(event.Index, event.ContentBlock.RawJSON())
	case "content_block_delta":
		a.extend(event.Index, event.Delta)
		if event.Delta.PartialJSON != "" {
			return a.runaway.AddArguments(event.Delta.PartialJSON)
		}
		return a.runaway.AddWords(event.Delta.Text + event.Delta.Thinking)
	case "message_delta":
		a.count(event.Usage.RawJSON())
		a.stopReason = cmp.Or(string(event.Delta.StopReason), a.stopReason)
	case "message_stop":
		a.stopReason = cmp.Or(a.stopReason, "end_turn")
	}
	return nil
}

// count takes totals so far. An event leaves out, or sets to zero, those that it has no news of.
func (a *assembler) count(usage string) {
	before := a.usage
	_ = json.Unmarshal([]byte(usage), &a.usage) // a count that cannot be read is unknown
	if a.usage.Input+a.usage.Read+a.usage.CreatedInput == 0 {
		before.Output = a.usage.Output
		before.Cost = a.usage.Cost
		a.usage = before
	}
	// Only new counts of the cache can turn all of the fresh input into cached input.
	if a.usage.Input == 0 && a.usage.Read == before.Read && a.usage.CreatedInput == before.CreatedInput {
		a.usage.Input = before.Input
	}
}

func (a *assembler) start(index int64, raw string) {
	b := &partialBlock{index: index}
	_ = json.Unmarshal([]byte(raw), b) // a block of another kind is passed over
	a.blocks = append(a.blocks, b)
	a.kept += len(raw)
}

func (a *assembler) extend(index int64, delta anthropic.MessageStreamEventUnionDelta) {
	for _, b := range slices.Backward(a.blocks) {
		if b.index == index {
			piece := delta.Text + delta.Thinking + delta.PartialJSON
			b.streamed.WriteString(piece)
			b.Signature += delta.Signature
			a.kept += len(piece) + len(delta.Signature)
			return
		}
	}
}

func (a *assembler) Begun() bool { return a.kept > 0 }
func (a *assembler) Ended() bool { return a.stopReason != "" }

func (a *assembler) Reply() model.Reply {
	var m model.Message
	var said strings.Builder
	thinks := false
	for _, b := range a.blocks {
		kept := b.keptBlock
		switch b.Type {
		case "text":
			kept.Text += b.streamed.String()
			said.WriteString(kept.Text)
		case "thinking", "redacted_thinking":
			kept.Thinking += b.streamed.String()
			thinks = true
		case "tool_use":
			called := model.Function{Name: b.Name, Arguments: model.Arguments(cmp.Or(b.streamed.String(), string(b.Input)))}
			m.ToolCalls = append(m.ToolCalls, model.ToolCall{ID: b.ID, Function: called})
		}
		m.Items = append(m.Items, jsonx.Raw(kept))
	}
	m.Content = model.Text(said.String())
	if !thinks {
		m.Items = nil
	}
	used := a.usage.UsageBesideCache()
	if used != nil && !a.Ended() {
		used.Completion = max(used.Completion, m.Size()/model.BytesPerToken)
		used.Estimated = true
	}
	return model.Reply{Message: m, Usage: used, Truncated: format.IsCutOff(a.stopReason)}
}
