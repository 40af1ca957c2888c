package chat

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestRequestAsksForUsageAndMarksTheCache(t *testing.T) {
	r := format.Request{
		Backend:  model.Backend{CachePoints: true},
		Messages: []model.Message{{Role: "system", Content: "rules"}, {Role: "user", Content: "old"}, {Role: "user", Content: "new"}},
		Tools:    []model.Tool{{Name: "ls", Parameters: []byte("{}")}},
	}
	Contains(t, string(Format{}.Encode(r)), `"stream_options":{"include_usage":true}`,
		`"rules","cache_control"`, `"old"}`, `"new","cache_control"`,
		`"tools":[{"type":"function","function":{"name":"ls","description":"","parameters":{}}}]`)
	r.NoStreamOptions = true
	Lacks(t, string(Format{}.Encode(r)), "stream_options")
}

func TestFragmentsOfCallsAreJoined(t *testing.T) {
	for fragments, want := range map[string]string{
		// Two calls take turns.
		`{"index":0,"id":"a","function":{"name":"ls","arguments":"{"}} {"index":1,"id":"b","function":{"name":"cat","arguments":"{}"}} ` +
			`{"index":0,"function":{"arguments":"}"}}`: "a ls {};b cat {};",
		// Each has the same index.
		`{"index":0,"id":"a","function":{"name":"ls","arguments":"{}"}} {"index":0,"id":"b","function":{"name":"ls","arguments":"{}"}}`: "a ls {};b ls {};",
		// Each fragment repeats those before.
		`{"id":"a","function":{"name":"ls","arguments":"{\"n\""}} {"function":{"arguments":"{\"n\":1}"}}`: `a ls {"n":1};`,
	} {
		a := Format{}.NewAssembler()
		for fragment := range strings.FieldsSeq(fragments) {
			Equal(t, a.Add([]byte(`{"choices":[{"delta":{"tool_calls":[`+fragment+`]}}]}`), false), nil)
		}
		got := ""
		for _, call := range a.Reply().Message.ToolCalls {
			got += call.ID + " " + call.Function.Name + " " + string(call.Function.Arguments) + ";"
		}
		Equal(t, got, want)
	}
}

func TestUsageMayFollowTheFinishReason(t *testing.T) {
	a := Format{}.NewAssembler()
	Equal(t, a.Add([]byte(`{"choices":[{"delta":{"content":"hel"}}]}`), false), nil)
	Equal(t, a.Begun() && !a.Ended(), true)
	Equal(t, a.Add([]byte(`{"choices":[{"delta":{"content":"lo"},"finish_reason":"length"}]}`), false), nil)
	Equal(t, a.Add([]byte(`{"choices":[],"usage":{"prompt_tokens":3}}`), false), nil)
	Equal(t, a.Reply(), model.Reply{Message: model.Message{Content: "hello"}, Usage: &model.Usage{Prompt: 3}, Truncated: true})
}
