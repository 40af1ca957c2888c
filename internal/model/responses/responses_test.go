package responses

import (
	"testing"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestReasoningGoesBackAsItCameAndACallAsItWasTidied(t *testing.T) {
	const reasoning = `{"type":"reasoning","encrypted_content":"sealed"}`
	a := Format{}.NewAssembler()
	for _, item := range []string{reasoning, `{"type":"function_call","call_id":"c","name":"LS","arguments":"{}"}`} {
		Equal(t, a.Add([]byte(`{"type":"response.output_item.done","item":`+item+`}`), false), nil)
	}
	Equal(t, a.Ended(), false)
	Equal(t, a.Add([]byte(`{"type":"response.completed","response":{"usage":{"input_tokens":3}}}`), false), nil)
	Equal(t, a.Ended(), true)
	reply := a.Reply()
	Equal(t, reply.Usage, &model.Usage{Prompt: 3})

	reply.Message.ToolCalls[0].Function.Name = "ls"
	body := Format{}.Encode(format.Request{Messages: []model.Message{reply.Message, {Role: "tool", ToolCallID: "c", Content: "a.txt"}}})
	Contains(t, string(body), `"store":false`, `"input":[`+reasoning+`,{"arguments":"{}","call_id":"c","name":"ls","type":"function_call"},`+
		`{"type":"function_call_output","call_id":"c","output":"a.txt"}]`)
}

func TestEffortJoinsTheUsersOwnReasoning(t *testing.T) {
	backend := model.Backend{Effort: "low", ExtraBody: format.Object{"reasoning": []byte(`{"summary":"auto"}`)}}
	body := Format{}.Encode(format.Request{Backend: backend, Tools: []model.Tool{{Name: "ls", Parameters: []byte("{}")}}})
	Contains(t, string(body), `"reasoning":{"effort":"low","summary":"auto"}`, `{"type":"function","name":"ls"`, `"strict":false`)
}

func TestWholeReplyThatFailed(t *testing.T) {
	for body, want := range map[string]format.FaultKind{
		`{"status":"failed","output":[]}`: format.Passing,
		`{"status":"incomplete","output":[],"incomplete_details":{"reason":"content_filter"}}`: format.Withheld,
		`{"error":{"message":"context_length_exceeded"}}`:                                      format.Overflow,
	} {
		Equal(t, Format{}.NewAssembler().Add([]byte(body), true).Kind, want)
	}
}
