// Package scripted is an OpenAI-compatible endpoint on loopback whose model follows a script.
// Tests, benchmarks and the demo all use it.
package scripted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Request is what the endpoint was sent.
type Request struct {
	Model    string          `json:"model"`
	Messages []model.Message `json:"messages"`
	Stream   bool            `json:"stream"`
	Tools    []struct {
		Function model.Tool `json:"function"`
	} `json:"tools"`

	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// DropListing leaves only the task in the first message of the user. The Body still has the project's files after it.
func (r *Request) DropListing() {
	first := slices.IndexFunc(r.Messages, func(m model.Message) bool { return m.Role == "user" })
	if first >= 0 {
		r.Messages[first].Content = model.Text(listing().ReplaceAllString(string(r.Messages[first].Content), ""))
	}
}

var listing = text.Pattern(`\n\nThe [\w ]+ working directory:(\n.+)*`)

// Turn returns how many replies the model has given so far.
func (r Request) Turn() (n int) {
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			n++
		}
	}
	return n
}

// Last returns the content of the last message.
func (r Request) Last() string { return string(r.Messages[len(r.Messages)-1].Content) }

// Reply is the model's turn, or with a Body whatever the endpoint should send instead.
type Reply struct {
	Text  string
	Calls []model.ToolCall

	Status int
	Body   string
	Header http.Header
	// Stall keeps the response open, and silent, after the Body.
	Stall bool
	// PromptTokens replaces the usual count.
	PromptTokens int
}

// Script decides the reply to a request. Its context ends if the client gives up.
type Script func(context.Context, Request) Reply

// Say is a final answer.
func Say(text string) Script {
	return func(context.Context, Request) Reply { return Reply{Text: text} }
}

// Call is a call of one tool, with arguments as JSON.
func Call(tool, arguments string) Script {
	return func(_ context.Context, r Request) Reply {
		call := model.ToolCall{
			ID:       fmt.Sprintf("call_%d", len(r.Messages)),
			Type:     "function",
			Function: model.Function{Name: tool, Arguments: model.Arguments(arguments)},
		}
		return Reply{Calls: []model.ToolCall{call}}
	}
}

// Bash is a call of run_bash.
func Bash(command string) Script {
	return Call("run_bash", `{"command":`+string(jsonx.Raw(command))+`}`)
}

// Raw is a response as it stands.
func Raw(status int, body string) Script {
	return func(context.Context, Request) Reply { return Reply{Status: status, Body: body} }
}

// Echo answers with the last message, which after a call is the tool's result.
func Echo(_ context.Context, r Request) Reply { return Reply{Text: r.Last()} }

// Hang answers only once the client has given up.
func Hang(ctx context.Context, _ Request) Reply {
	<-ctx.Done()
	return Reply{Text: "too late"}
}

// Steps takes the step that matches the conversation's turn, and repeats the last one.
func Steps(steps ...Script) Script {
	return func(ctx context.Context, r Request) Reply { return steps[min(r.Turn(), len(steps)-1)](ctx, r) }
}

// Server is a running endpoint.
type Server struct {
	// URL is the base URL, with its /v1.
	URL    string
	server *httptest.Server
	script Script

	mu       sync.Mutex
	requests []Request
}

// Start serves a script until Close. Every reply counts 100 prompt and 10 completion tokens.
func Start(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL + "/v1"
	return s
}

// Close stops the endpoint.
func (s *Server) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Requests returns what has been sent so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	request := Request{Header: r.Header}
	request.Body, _ = io.ReadAll(r.Body)
	err := json.Unmarshal(request.Body, &request)
	if err == nil {
		err = CheckPairing(request.Messages)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request.DropListing()
	s.mu.Lock()
	s.requests = append(s.requests, request)
	s.mu.Unlock()
	reply := s.script(r.Context(), request)
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), reply.Header)
	message := jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(reply.Text), ToolCalls: reply.Calls})
	prompt := cmp.Or(reply.PromptTokens, 100)
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":10,"total_tokens":%d}`, prompt, prompt+10)
	switch {
	case reply.Status != 0:
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
	case request.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, Events(
			fmt.Sprintf(`{"choices":[{"delta":%s}]}`, message),
			`{"choices":[{"delta":{},"finish_reason":"stop"}]}`,
			`{"choices":[],`+usage+`}`,
			"[DONE]",
		))
	default:
		fmt.Fprintf(w, `{"choices":[{"message":%s,"finish_reason":"stop"}],%s}`, message, usage)
	}
	if reply.Stall {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// Events returns a stream of server-sent events.
func Events(payloads ...string) (stream string) {
	for _, payload := range payloads {
		stream += "data: " + payload + "\n\n"
	}
	return stream
}

// CheckPairing refuses what strict providers refuse: a call without its result, or the reverse.
func CheckPairing(messages []model.Message) error {
	var open []model.ToolCall
	for i, message := range messages {
		switch {
		case message.Role == "tool" && (len(open) == 0 || open[0].ID != message.ToolCallID):
			return fmt.Errorf("message %d is the result of no open call", i)
		case message.Role == "tool":
			open = open[1:]
		case len(open) > 0:
			return fmt.Errorf("message %d comes before the result of call %q", i, open[0].ID)
		default:
			open = message.ToolCalls
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %q has no result", open[0].ID)
	}
	return nil
}
