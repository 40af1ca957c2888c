package messages

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// An update of the SDK may change the version of the API that its types describe.
func TestTargetIsThatOfTheSDK(t *testing.T) {
	requests := make(chan *http.Request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- r }))
	defer server.Close()
	service := anthropic.NewMessageService(option.WithBaseURL(server.URL), option.WithHTTPClient(server.Client()),
		option.WithAPIKey("invented"), option.WithMaxRetries(0))
	Check(t, service.NewStreaming(t.Context(), anthropic.MessageNewParams{}).Close())
	sent := <-requests
	for _, end := range []string{"", "/v1", "/v1/"} {
		target := Format{}.Target(model.Backend{BaseURL: server.URL + end, APIKey: "invented"})
		Equal(t, target.URL, server.URL+sent.URL.RequestURI())
		for _, name := range []string{"Anthropic-Version", "Authorization"} {
			Equal(t, target.Header.Get(name), sent.Header.Get(name))
		}
	}
}

func TestSignedThinkingGoesBackInItsPlace(t *testing.T) {
	a := Format{}.NewAssembler()
	for event := range strings.FieldsSeq(`
		{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":9}}}
		{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
		{"type":"content_block_delta","index":0,"delta":{"thinking":"why"}}
		{"type":"content_block_delta","index":0,"delta":{"signature":"signed"}}
		{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c.1","name":"ls","input":{}}}
		{"type":"content_block_delta","index":1,"delta":{"partial_json":"{\"n\":1}"}}
		{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}}`) {
		Equal(t, a.Add([]byte(event), false), nil)
	}
	reply := a.Reply()
	Equal(t, reply.Usage, &model.Usage{Prompt: 10, Cached: 9, Completion: 5})
	reply.Message.Role = "assistant"
	Contains(t, string(Format{}.Encode(format.Request{Messages: []model.Message{reply.Message}})),
		`[{"signature":"signed","thinking":"why","type":"thinking"},{"id":"c_1","input":{"n":1},"name":"ls","type":"tool_use"}]`)
}

func TestToolResultsAndASteerAreOneTurn(t *testing.T) {
	system, turns := turnsOf([]model.Message{
		{Role: "system", Content: "rules"},
		{Role: "tool", ToolCallID: "a"},
		{Role: "assistant", Content: " "},
		{Role: "user", Content: "stop"},
	})
	Equal(t, len(system), 1)
	Equal(t, len(turns), 1)
	Equal(t, len(turns[0].Content), 2)
}

func TestOutputLimitIsTheLeastThatIsKnown(t *testing.T) {
	for want, r := range map[string]format.Request{
		"32000": {},
		"2000":  {Backend: model.Backend{ContextTokens: 8000}},
		"4096":  {OutputLimit: 4096},
	} {
		Contains(t, string(Format{}.Encode(r)), `"max_tokens":`+want+",")
	}
}

func TestALaterZeroKeepsTheFreshInput(t *testing.T) {
	const start = `{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":9}}}`
	for later, cached := range map[string]int{
		`"input_tokens":0`: 9,
		`"input_tokens":0,"cache_read_input_tokens":0`:  9,
		`"input_tokens":0,"cache_read_input_tokens":9`:  9,
		`"input_tokens":0,"cache_read_input_tokens":14`: 14,
	} {
		a := Format{}.NewAssembler()
		end := `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2,` + later + `}}`
		Equal(t, a.Add([]byte(start), false), nil)
		Equal(t, a.Add([]byte(end), false), nil)
		Equal(t, a.Reply().Usage, &model.Usage{Prompt: 14, Cached: cached, Completion: 2})
	}
}
