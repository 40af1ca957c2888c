package client

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
)

// A dialect is how one API says the same things. Each reply has thought "hm", signed it, and read 40 of 100 tokens from the cache.
type dialect struct {
	path, keyHeader string
	// call and wholeCall ask for ls in a stream and in one piece. The answers say "fine".
	call, wholeCall, answer, cutOff string
	// busy is a failure in mid-stream that passes.
	busy string
	// asksForCache is in a request that may be cached.
	asksForCache string
}

const (
	chatUsage      = `"usage":{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":40,"cache_write_tokens":50}}`
	chatCall       = `{"reasoning":"hm","extra_content":{"s":"SIGNED"},"tool_calls":[{"id":"c1","function":{"name":" ls","arguments":"{\"p\":1}"}}]}`
	responsesReply = `{"status":"completed","output":[{"type":"reasoning","summary":[{"text":"hm"}],"encrypted_content":"SIGNED"},` +
		`{"type":"function_call","call_id":"c1","name":" ls","arguments":"{\"p\":1}"}],` +
		`"usage":{"input_tokens":100,"output_tokens":7,"input_tokens_details":{"cached_tokens":40,"cache_write_tokens":50}}}`
	messagesInput = `"input_tokens":10,"cache_read_input_tokens":40,"cache_creation_input_tokens":50`
	messagesStart = `{"type":"message_start","message":{"content":[],"usage":{` + messagesInput + `,"output_tokens":1}}}`
	messagesTool  = `{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c1","name":" ls","input":{}}}`
)

func messagesDelta(index int, fields string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s}}`, index, fields)
}

func messagesEnd(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":7}}`
}

var dialects = map[string]dialect{
	"chat": {
		path:         "/v1/chat/completions",
		keyHeader:    "Authorization",
		call:         stream(`{"choices":[{"delta":`+chatCall+`,"finish_reason":"tool_calls"}]}`, "{"+chatUsage+"}", "[DONE]"),
		wholeCall:    `{"choices":[{"message":` + chatCall + `}],` + chatUsage + "}",
		answer:       fine,
		cutOff:       `{"choices":[{"message":{"tool_calls":[{"function":{"name":"ls","arguments":"{\"p"}}]},"finish_reason":"length"}]}`,
		busy:         stream(`{"error":{"code":503,"message":"busy"}}`),
		asksForCache: `"prompt_cache_key":"paddock-`,
	},
	"responses": {
		path:         "/v1/responses",
		keyHeader:    "Authorization",
		call:         stream(`{"type":"response.completed","response":` + responsesReply + "}"),
		wholeCall:    responsesReply,
		answer:       `{"output":[{"type":"message","content":[{"text":"fine"}]}]}`,
		cutOff:       `{"status":"incomplete","output":[{"type":"function_call","name":"ls","arguments":"{\"p"}]}`,
		busy:         stream(`{"type":"error","message":"busy"}`),
		asksForCache: `"prompt_cache_key":"paddock-`,
	},
	"messages": {
		path:      "/v1/messages",
		keyHeader: "X-Api-Key",
		call: "event: message_start\n" + stream(messagesStart, `{"type":"ping"}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			messagesDelta(0, `"type":"thinking_delta","thinking":"hm"`), messagesDelta(0, `"type":"signature_delta","signature":"SIGNED"`),
			messagesTool, messagesDelta(1, `"partial_json":"{\"p\""`), messagesDelta(1, `"partial_json":":1}"`),
			messagesEnd("tool_use"), `{"type":"message_stop"}`),
		wholeCall: `{"type":"message","content":[{"type":"thinking","thinking":"hm","signature":"SIGNED"},` +
			`{"type":"tool_use","id":"c1","name":" ls","input":{"p":1}}],"stop_reason":"tool_use","usage":{` + messagesInput + `,"output_tokens":7}}`,
		answer:       `{"type":"message","content":[{"type":"text","text":"fine"}],"stop_reason":"end_turn"}`,
		cutOff:       stream(messagesStart, messagesTool, messagesDelta(1, `"partial_json":"{\"p"`), messagesEnd("max_tokens")),
		busy:         stream(messagesStart, `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`),
		asksForCache: `"cache_control":{"type":"ephemeral"}`,
	},
}

// eachAPI gives the test a function that starts a peer of that API.
func eachAPI(t *testing.T, test func(t *testing.T, d dialect, start func(responses ...string) *peer)) {
	Equal(t, slices.Sorted(maps.Keys(dialects)), slices.Sorted(maps.Keys(apis)))
	for name, d := range dialects {
		t.Run(name, func(t *testing.T) {
			test(t, d, func(responses ...string) *peer {
				p := newPeer(t, responses...)
				p.API = name
				p.CachePoints = name == "messages"
				return p
			})
		})
	}
}

func TestEachAPICarriesACallAndItsSignature(t *testing.T) {
	eachAPI(t, func(t *testing.T, d dialect, start func(...string) *peer) {
		for _, call := range []string{d.call, d.wholeCall} {
			p := start(call, d.answer)
			p.NoStream = call == d.wholeCall
			reply := Must(p.ask())(t)
			_, thought := reply.Message.Words()
			Equal(t, thought, "hm")
			Equal(t, reply.Message.ToolCalls[0].Function, model.Function{Name: "ls", Arguments: `{"p":1}`})
			Equal(t, *reply.Usage, model.Usage{Prompt: 100, Cached: 40, Written: 50, Completion: 7})
			Equal(t, Must(p.ask())(t).Message.Content, "fine")
			Contains(t, p.last(), d.path+" ", "rules", "task", "SIGNED", `"result"`, d.asksForCache)
			Lacks(t, p.last(), `" ls"`)
			Equal(t, strings.Contains(p.last(), `"stream":true`), !p.NoStream)

			p.Model = "another"
			Must(p.ask())(t)
			Lacks(t, p.last(), "SIGNED")
		}
	})
}

func TestEachAPIFailsInTheSameWays(t *testing.T) {
	eachAPI(t, func(t *testing.T, d dialect, start func(...string) *peer) {
		p := start(d.busy, "529\nOverloaded", d.call[:len(d.call)/3], d.answer)
		Must(p.ask())(t)
		Equal(t, len(p.sent), 4)

		Equal(t, Must(start(d.cutOff).ask())(t).Message.ToolCalls[0].Malformed, `{"p`)
		_, err := start("400\n" + `{"type":"error","error":{"message":"prompt is too long: 213462 tokens > 200000 maximum"}}`).ask()
		Equal(t, errors.As(err, new(*OverflowError)), true)
		_, err = start("400\nRange of input length should be [1, 204800]").ask()
		Equal(t, errors.As(err, new(UnexplainedError)), true)
		_, err = start("401\ninvalid key " + inventedKey).ask()
		Fails(t, err, "[redacted]; check the backend's API key")
		for _, other := range []string{"<html>", `{"status":"ok"}`} {
			_, err = start(other).ask()
			Fails(t, err, "check the base URL")
		}
	})
}

func TestEachAPISendsOnlyItsOwnKey(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "from-the-environment")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "from-the-environment")
	eachAPI(t, func(t *testing.T, d dialect, start func(...string) *peer) {
		var header http.Header
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			header = r.Header
			fmt.Fprint(w, d.answer)
		}))
		defer server.Close()
		p := start("")
		p.BaseURL = server.URL
		for _, p.APIKey = range []string{inventedKey, ""} {
			Must(p.ask())(t)
			Equal(t, strings.TrimPrefix(header.Get(d.keyHeader), "Bearer "), p.APIKey)
			Lacks(t, fmt.Sprint(header), "from-the-environment")
		}
	})
}

func TestMessagesRequest(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"},`
	d := dialects["messages"]
	p := newPeer(t, "400\nmax_tokens: 32000 > 8192, which is the maximum allowed", d.answer)
	p.API, p.CachePoints, p.Effort = "messages", true, "minimal"
	foreign := model.ToolCall{ID: "functions.ls:0", Function: model.Function{Name: "ls", Arguments: "{}"}}
	p.messages = append(p.messages,
		model.Message{Role: "assistant", Content: " ", ToolCalls: []model.ToolCall{foreign}},
		model.Message{Role: "tool", ToolCallID: foreign.ID, Content: "result"},
		model.Message{Role: "user", Content: "a steer"})
	Must(p.ask())(t)
	Equal(t, p.last(), `/v1/messages {"max_tokens":8192,"messages":[{"role":"user","content":[{"text":"task",`+mark+`"type":"text"}]},`+
		`{"role":"assistant","content":[{"id":"functions_ls_0","input":{},"name":"ls","type":"tool_use"}]},`+
		`{"role":"user","content":[{"tool_use_id":"functions_ls_0","is_error":false,"content":[{"text":"result","type":"text"}],"type":"tool_result"},`+
		`{"text":"a steer",`+mark+`"type":"text"}]}],"model":"m","output_config":{"effort":"low"},"stream":true,`+
		`"system":[{"text":"rules",`+mark+`"type":"text"}],"thinking":{"type":"adaptive"},"tools":[{"name":"ls","input_schema":{"type":"object"}}]}`)

	p = newPeer(t, d.call, "400\nmessages.1.content.0: Invalid `signature` in `thinking` block", d.answer)
	p.API, p.ExtraBody = "messages", format.Object{"max_tokens": []byte("9")}
	Must(p.ask())(t)
	Must(p.ask())(t)
	Contains(t, p.last(), `"max_tokens":9`)
	Lacks(t, p.last(), "SIGNED", "cache_control")
}
