package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestPricesUpdate(t *testing.T) {
	t.Parallel()
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Equal(t, r.URL.Path, "/v1/models")
		_, _ = io.WriteString(w, `{"data":[{"id":"small","pricing":{"prompt":"0.000002","completion":"0.00001","input_cache_read":"0.0000002",
				"input_cache_write":"0.000003","overrides":[{"min_prompt_tokens":50,"completion":"0.00002"}]}},
			{"id":"mine","pricing":{"prompt":"0","completion":"0"}},{"id":"auto","pricing":{"prompt":"-1","completion":"-1"}},{"id":"local"}]}`)
	}))
	defer router.Close()
	u := newUser(t, Say("fine"))
	Put(t, u.config, Files{"models.json": `{"router": {"base_url": "` + router.URL + `/v1"}}`, "pricing.json": `{"Mine": {"input_per_million": 77, "output_per_million": 1}}`})
	Contains(t, u.ok("prices", "update", "--backend", "router"), "Wrote 1 price")
	written := string(Must(os.ReadFile(u.config + "/pricing.json"))(t))
	Contains(t, written, `"input_per_million": 77`, `"cached_input_per_million": 0.2,`, `"cache_write_per_million": 3,`, `"above_tokens": 50`)
	Lacks(t, written, "auto", "local")
	Contains(t, u.serve().call("delegate_task", args{"prompt": "x"}), "($0.000400)")
	Contains(t, u.run("prices", "update").stderr, "answered 404")
}

// capable is a model that passes the doctor's probe.
var capable = Steps(Call("get_code", `{"door":"north"}`), Echo)

func TestDoctorSaysWhetherAModelCanBeADelegate(t *testing.T) {
	t.Parallel()
	for want, script := range map[string]Script{
		"so it can be a delegate":  capable,
		"without calling the tool": Say("1234"),
		"did not use the result":   Steps(Call("get_code", `{}`), Say("1234")),
	} {
		Contains(t, newUser(t, script).run("doctor", "--backend", "default").stdout, want)
	}
}

func TestStructuredOutputAndModelFlags(t *testing.T) {
	t.Parallel()
	u, schema := newUser(t, Say(`{"n": 3}`)), args{"type": "object", "required": []string{"n"}}
	h, dir := u.serve("--toolsets", "sessions,runs"), Dir(t, Files{"schema.json": "\uFEFF{\"required\": [\"m\"]}\r\n"})
	Contains(t, h.call("run", args{"prompt": "x", "cwd": dir, "output_schema": schema}), `"structuredOutput":{"n":3}`)
	Contains(t, h.call("poll_events", args{"run_id": "1", "after_seq": 0}), `"structured_output":{"n":3}`)
	r := u.run("run", "--json", "--cd", dir, "--output-schema", dir+"/schema.json", "--effort", "High", "--autocompact", "400k", "x")
	Contains(t, r.stdout, "error_max_structured_output_retries", "missing property 'm'")
	Contains(t, string(u.model.Requests()[1].Body), `"reasoning_effort":"high"`)
}

func TestATimeoutNamesTheEndpointsLastError(t *testing.T) {
	t.Parallel()
	ran := newUser(t, Raw(500, "the disk is on fire")).run("run", "--timeout=3s", "--cd", Dir(t, nil), "x")
	Equal(t, ran.code, 124)
	Contains(t, ran.stderr, "Error: timed out after 3s, because the endpoint failed; its last error:", "the disk is on fire")
	Lacks(t, ran.stderr, "allow more time")
}

func TestABackendOnTheMessagesAPIHasAPriceAndFollowUps(t *testing.T) {
	t.Parallel()
	u, p := newUser(t, Echo), newProvider(t, puppet)
	Put(t, u.config, Files{".env": "", "models.json": `{"a": {"api": "messages", "model": "claude-sonnet-4-5", "base_url": "` + p.URL + `"}}`})
	got := decode[verified](t, u.ok("run", "--json", "--max-budget-usd=1", "--cd", Dir(t, Files{"fact": "8417"}), "cat fact"))
	Equal(t, fmt.Sprintf("%s %.4f", got.FinalMessage, *got.TotalCostUSD), "8417 0.0009")
	Contains(t, u.ok("run", "--session", got.SessionID, "say again"), "again")
	Contains(t, string(p.last().Body), "8417", "cache_control")
}
