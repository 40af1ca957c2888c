package responses

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// response is a whole reply.
type response struct {
	Status     string
	Output     []json.RawMessage
	Usage      *format.ReportedUsage
	Error      json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
}

// event is one event of a stream.
type event struct {
	Type        string
	Item, Delta json.RawMessage
	Response    response
	Error       json.RawMessage
}

func (e event) isLast() bool {
	return e.Type == "response.completed" || e.Type == "response.incomplete" || e.Type == "response.failed"
}

// assembler only watches the deltas: each item comes again whole.
type assembler struct {
	response
	// kept counts the bytes of the items that came one by one.
	kept          int
	started, done bool
	runaway       format.RunawayWatch
}

func (a *assembler) Add(data []byte, whole bool) *format.Fault {
	var e event
	var err error
	if whole {
		err = json.Unmarshal(data, &e.Response)
	} else {
		err = json.Unmarshal(data, &e)
	}
	if strings.HasSuffix(e.Type, ".delta") {
		a.started = true
		if fault := a.watch(e); fault != nil {
			return fault
		}
	}
	switch {
	case e.Type == "error", format.Present(e.Error), err != nil && format.ReportsError(data):
		return format.Classify(0, nil, data)
	case err != nil, whole && e.Response.Output == nil && !format.Present(e.Response.Error):
		return format.NotAReply(data)
	case e.Type == "response.output_item.done" && format.Present(e.Item):
		a.Output = append(a.Output, e.Item)
		a.kept += len(e.Item)
	case whole, e.isLast():
		if len(e.Response.Output) == 0 {
			e.Response.Output = a.Output
		}
		a.response = e.Response
		a.done = true
	}
	return a.fault()
}

func (a *assembler) watch(e event) *format.Fault {
	piece, _ := jsonx.Lenient[string](e.Delta) // any other delta is no text
	if strings.Contains(e.Type, "arguments") {
		return a.runaway.AddArguments(piece)
	}
	return a.runaway.AddWords(piece)
}

func (a *assembler) fault() *format.Fault {
	switch {
	case a.kept > format.MaxReply, len(a.Output) > 2*format.MaxCalls:
		return format.TooLarge()
	case format.Present(a.Error):
		return format.Classify(0, nil, a.Error)
	case a.Status == "failed":
		return format.FinishFault("error")
	}
	return format.FinishFault(a.Incomplete.Reason)
}

func (a *assembler) Begun() bool { return a.started }
func (a *assembler) Ended() bool { return a.done }

func (a *assembler) Reply() model.Reply {
	m := model.Message{Echo: model.Echo{Items: a.Output}}
	for _, raw := range a.Output {
		it, _ := jsonx.Lenient[item](raw)
		switch {
		case it.Type == "message" && it.Content != "":
			// Of several, the last is the answer, and the others comment on the work.
			m.Content = it.Content
		case it.Type == "function_call":
			called := model.Function{Name: it.Name, Arguments: it.Arguments}
			m.ToolCalls = append(m.ToolCalls, model.ToolCall{ID: it.CallID, Function: called})
		}
	}
	return model.Reply{Message: m, Usage: a.Usage.Usage(), Truncated: a.Status == "incomplete"}
}
