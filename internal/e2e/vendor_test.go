package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const vendorKey = "sk-invented-vendor-77b1e0"

// A provider serves a script over the Messages and Responses APIs. Each reply counts 100 and 10 tokens.
type provider struct {
	*httptest.Server
	script Script
	mu     sync.Mutex
	seen   []Request
}

func newProvider(t testing.TB, script Script) *provider {
	p := &provider{script: script}
	p.Server = httptest.NewServer(p)
	t.Cleanup(func() { p.CloseClientConnections(); p.Close() })
	return p
}

func (p *provider) requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *provider) last() Request { return p.requests()[len(p.requests())-1] }

// plainRequest keeps of either API's messages their roles and their last texts.
func plainRequest(r *http.Request) (request Request) {
	request.Header = r.Header
	request.Body, _ = io.ReadAll(r.Body)
	type entry struct {
		Role, Type string
		Content    json.RawMessage
		Output     model.Text
	}
	body, _ := jsonx.Lenient[struct{ Messages, Input []entry }](request.Body)
	for _, e := range append(body.Messages, body.Input...) {
		content, _ := jsonx.Lenient[model.Text](e.Content)
		m := model.Message{Role: e.Role, Content: content + e.Output}
		blocks, _ := jsonx.Lenient[[]struct {
			Type          string
			Text, Content model.Text
		}](e.Content)
		for _, block := range blocks {
			if m.Content = block.Text + block.Content; block.Type == "tool_result" {
				m.Role = "tool"
				break
			}
		}
		if strings.HasSuffix(e.Type, "_call") {
			m.Role = "assistant"
		} else if strings.HasSuffix(e.Type, "_output") {
			m.Role = "tool"
		}
		if m.Content = model.Text(strings.TrimSpace(string(m.Content))); slices.Contains([]string{"user", "assistant", "tool"}, m.Role) {
			request.Messages = append(request.Messages, m)
		}
	}
	request.DropListing()
	return request
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := plainRequest(r)
	if len(request.Messages) == 0 {
		http.NotFound(w, r)
		return
	}
	p.mu.Lock()
	p.seen = append(p.seen, request)
	id := fmt.Sprint("id", len(p.seen))
	p.mu.Unlock()
	reply := p.script(r.Context(), request)
	if reply.Status != 0 {
		http.Error(w, reply.Body, reply.Status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, format string, args ...any) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(format, args...))
	}
	var call model.Function
	if len(reply.Calls) > 0 {
		call = reply.Calls[0].Function
	}
	if r.URL.Path == "/v1/responses" {
		item := fmt.Sprintf(`"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]`, jsonx.Raw(reply.Text))
		if call.Name != "" {
			code := fmt.Sprintf("text(await tools.%s(%s))", call.Name, call.Arguments)
			item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":"exec","input":%s`, id, jsonx.Raw(strings.Replace(code, `run_bash({"command"`, `exec_command({"cmd"`, 1)))
		}
		send("response.output_item.done", `,"item":{%s}`, item)
		send("response.completed", `,"response":{"id":%q,"usage":{"input_tokens":100,"output_tokens":10,"total_tokens":110}}`, id)
		return
	}
	block, delta, stop := `"type":"text","text":""`, fmt.Sprintf(`"type":"text_delta","text":%s`, jsonx.Raw(reply.Text)), "end_turn"
	if call.Name != "" {
		block = fmt.Sprintf(`"type":"tool_use","id":%q,"name":%q,"input":{}`, id, strings.Replace(call.Name, "run_bash", "Bash", 1))
		delta, stop = fmt.Sprintf(`"type":"input_json_delta","partial_json":%s`, jsonx.Raw(call.Arguments)), "tool_use"
	}
	send("message_start", `,"message":{"id":%q,"type":"message","role":"assistant","model":"claude-test","content":[],"usage":{"input_tokens":100,"output_tokens":1}}`, id)
	send("content_block_start", `,"index":0,"content_block":{%s}`, block)
	send("content_block_delta", `,"index":0,"delta":{%s}`, delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":10}`, stop)
	send("message_stop", "")
}
