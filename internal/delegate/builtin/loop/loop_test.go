package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestMain(m *testing.M) { Main(m) }

func newTask(t *testing.T, files Files, script Script) (Task, *Server) {
	NeedEngine(t)
	server := Start(script)
	t.Cleanup(server.Close)
	box := Must(sandbox.Open(t.Context(), sandbox.Config{Dir: Dir(t, files), Policy: policy.Default()}))(t)
	t.Cleanup(func() { Check(t, box.Close()) })
	return Task{Prompt: "the task", Sandbox: box, Backend: model.Backend{BaseURL: server.URL, Model: "small"}}, server
}

func TestMistakesOfTheModelGoBackToIt(t *testing.T) {
	task, server := newTask(t, Files{"f": "a\nb\n"}, Steps(
		Call("print", `{}`), Call("read_file", `{"thing":"f"}`), Call("read_file", `{"path":"f","offset":[]}`), Call("run_bash", `{"command":"touch /tmp/ran`),
		Bash("test ! -e /tmp/ran"), Call("read_file", `{"path":"f","offset":"2","limit":null}`), Call("list_dir", ""), Say("done")))
	Equal(t, Must(Run(t.Context(), task))(t).Answer, "done")
	for i, want := range []string{
		`Error: there is no tool "print"; the tools are: read_file,`, `Error: read_file needs "path"`, `"offset" must be a whole number`,
		"did not run", "(no output)", "2\tb\n", "f\n",
	} {
		Contains(t, server.Requests()[i+1].Last(), want)
	}
}

func TestLostSandboxEndsTheTask(t *testing.T) {
	task, server := newTask(t, nil, Bash("true"))
	Check(t, task.Sandbox.(*sandbox.Sandbox).Close())
	_, err := Run(t.Context(), task)
	Equal(t, errors.Is(err, sandbox.ErrUnavailable), true)
	Equal(t, len(server.Requests()), 1)
}

func TestBackendSettingsAndEchoedFieldsAreSent(t *testing.T) {
	task, server := newTask(t, nil, Steps(Raw(200, `{"choices":[{"message":{"content":null,"reasoning_content":"",
		"tool_calls":[{"function":{"name":"list_dir","arguments":{}},"extra_content":{"sig":"S"}}]}}]}`), Say("done")))
	task.Backend.Headers, task.Backend.ExtraBody = map[string]string{"X-Title": "t"}, map[string]json.RawMessage{"temperature": []byte("0")}
	Must(Run(t.Context(), task))(t)
	second := server.Requests()[1]
	Contains(t, string(second.Body), `"temperature":0`, `"reasoning_content":""`, `"extra_content":{"sig":"S"}`, `"arguments":"{}"`, `"type":"function"`)
	Equal(t, second.Header.Get("X-Title")+second.Header.Get("Authorization"), "t")
}

func TestCost(t *testing.T) {
	m := meter{price: &price.Price{Rates: price.Usual(10, 1, 100)}}
	m.add(&model.Usage{Prompt: 1000, Cached: 900, Completion: 10})
	m.add(&model.Usage{Prompt: 1000, Cost: new(0.5)})
	Equal(t, fmt.Sprintf("%.4f", *m.total.CostUSD), "0.5029")
	m.add(nil)
	m.add(&model.Usage{Cost: new(0.5)})
	Equal(t, m.total, report.Usage{PromptTokens: 2000, CachedTokens: 900, CompletionTokens: 10, Reported: true})
}
