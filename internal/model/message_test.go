package model

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestMain(m *testing.M) { Main(m) }

func TestMessageTakesEachShapeOfContentAndArguments(t *testing.T) {
	for given, want := range map[string]string{
		`{"content": null}`: `{"role":"","content":""}`,
		`{"content": [{"text": "a"}, {"refusal": "b"}]}`:         `{"role":"","content":"ab"}`,
		`{"tool_calls": [{"function": {"arguments": {"a":1}}}]}`: `"arguments":"{\"a\":1}"`,
		`{"tool_calls": [{"function": {"arguments": "{}"}}]}`:    `"arguments":"{}"`,
		`{"reasoning_content": ""}`:                              `"reasoning_content":""`,
	} {
		Contains(t, string(jsonx.Raw(Must(jsonx.Lenient[Message]([]byte(given)))(t))), want)
	}
}

func TestWordsSetsThoughtsApart(t *testing.T) {
	for content, want := range map[Text]string{
		"<think>why</think> answer":        "answer|why",
		"why\n</think>\nanswer":            "answer|why",
		"<think>cut off":                   "|cut off",
		"End it with `</think>` as usual.": "End it with `</think>` as usual.|",
		`{"text": "a</think>b"}`:           `{"text": "a</think>b"}|`,
		"<|channel|>analysis<|message|>why<|channel|>final<|message|>answer": "answer|why",
	} {
		said, thought := Message{Content: content}.Words()
		Equal(t, said+"|"+thought, want)
	}
	item := json.RawMessage(`{"type":"reasoning","summary":[{"text":"why"}]}`)
	_, thought := Message{Echo: Echo{Items: []json.RawMessage{item}}}.Words()
	Equal(t, thought, "why")
}

func TestSizeCountsAllThatIsSent(t *testing.T) {
	hundred := strings.Repeat("x", 100)
	empty := Size([]Message{{ToolCalls: []ToolCall{{}}}}, []Tool{{}})
	call := ToolCall{Function: Function{Arguments: Arguments(hundred)}}
	full := Message{Content: Text(hundred), ToolCalls: []ToolCall{call}, Echo: Echo{Reasoning: &hundred}}
	Equal(t, Size([]Message{full}, []Tool{{Description: hundred}})-empty, 400)
}
