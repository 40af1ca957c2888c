package format

import (
	"net/http"
	"testing"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestMain(m *testing.M) { Main(m) }

func TestErrorsAreClassifiedByWhatMayHelp(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   FaultKind
		says   string
	}{
		{503, "busy", Passing, "answered 503"},
		{429, `{"error":{"message":"slow down"}}`, Passing, ": slow down"},
		{429, `{"error":{"code":"insufficient_quota"}}`, Final, "add credit"},
		{429, "tokens per min (TPM): Limit 30,000, Requested 45,000", Overflow, "waiting cannot help"},
		{400, "maximum context length is 8192 tokens", Overflow, "8192"},
		{500, "roles must alternate", Refused, "alternate"},
		{500, "error parsing tool call", Miswritten, "trained to call tools"},
		{0, `{"error":{"code":401,"message":"no"}}`, Refused, "check the backend's API key"},
	} {
		fault := Classify(c.status, nil, []byte(c.body))
		Equal(t, fault.Kind, c.kind)
		Contains(t, fault.What, c.says)
	}
	Equal(t, Classify(400, nil, []byte("maximum context length is 8192 tokens")).Window, 8192)
}

func TestUsageInEachSpelling(t *testing.T) {
	for reported, want := range map[string]*model.Usage{
		`{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}`: {Prompt: 10, Cached: 4, Completion: 2},
		`{"input_tokens":1,"output_tokens":2,"cache_read_input_tokens":9}`:                       {Prompt: 10, Cached: 9, Completion: 2},
		`{"prompt_tokens":10,"completion_tokens":2,"total_tokens":50}`:                           {Prompt: 10, Completion: 40},
		`{"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`:              {Cost: new(1.25)},
		`{"prompt_tokens":0,"cost":{"total":1}}`:                                                 nil,
	} {
		Equal(t, Must(jsonx.Lenient[*ReportedUsage]([]byte(reported)))(t).Usage(), want)
	}
}

func TestBodyKeepsTheUsersOwnFields(t *testing.T) {
	body := func(extra string) string {
		backend := model.Backend{Model: "m", NoStream: true, ExtraBody: Must(jsonx.Lenient[Object]([]byte(extra)))(t)}
		r := Request{Backend: backend, CacheKey: "ours"}
		return string(jsonx.Object(r.WithCacheKey(r.Body("limit"))))
	}
	Equal(t, body(`{"max_tokens":5}`), `{"limit":5,"model":"m","prompt_cache_key":"ours"}`)
	Equal(t, body(`{"prompt_cache_key":"own"}`), `{"model":"m","prompt_cache_key":"own"}`)
	Equal(t, body(`{"prompt_cache_key":null}`), `{"model":"m"}`)
}

func TestTargetHasAKeyOnlyIfTheBackendHas(t *testing.T) {
	backend := model.Backend{BaseURL: "http://example.com/v1/"}
	Equal(t, TargetAt(backend, "/models"), Target{URL: "http://example.com/v1/models", Header: http.Header{}})
	backend.APIKey = "invented"
	Equal(t, TargetAt(backend, "/models").Header.Get("Authorization"), "Bearer invented")
}
