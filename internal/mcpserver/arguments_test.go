package mcpserver

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestBadArgumentsNameTheCause(t *testing.T) {
	s := newServer(t)
	const run = `"backend":"b","role":"r","prompt":"x",`
	for _, c := range []struct{ tool, arguments, want string }{
		{"spawn", `{}`, `spawn needs the argument "prompt"`},
		{"spawn", `{"prompt":null}`, `spawn needs the argument "prompt"`},
		{"spawn", `{"promt":"x"}`, `arguments of spawn: unknown key "promt"; the nearest is "prompt"`},
		{"spawn", `{"prompt":1}`, `"prompt" must be a string`},
		{"spawn", `{"prompt":"x","max_iterations":1.5}`, "must be a whole number"},
		{"spawn", `{"prompt":"x","max_iterations":0}`, "max_iterations must be from 1 to 100000, not 0"},
		{"spawn", `{"prompt":"x","max_cost_usd":0}`, "max_cost_usd must be above 0"},
		{"spawn_batch", `{"tasks":[]}`, "tasks must have 1 to 100 entries"},
		{"spawn_batch", `{"tasks":[{"prompt":"x"},{"timeout_seconds":-1}]}`, "tasks[1]: timeout_seconds must be from 1"},
		{"wait", `{"sessionIds":[]}`, "sessionIds must name 1 to 100 sessions"},
		{"sessions", `{"offset":-1}`, "offset must be from 0"},
		{"sessions", `{"state":"asleep"}`, "state must be one of starting, running, done, aborted, error"},
		{"apply_changes", `{"sessionId":"s","paths":[]}`, "paths is empty"},
		{"get_run", `{"run_id":"first"}`, `there is no run "first"`},
		{"spawn_run", `{` + run + `"cwd":"/","session_mode":""}`, "session_mode must be one of new, resume"},
		{"spawn_run", `{` + run + `"cwd":"/","session_mode":"resume"}`, "needs a session_id"},
		{"spawn_run", `{` + run + `"cwd":"here","session_mode":"new"}`, `cwd "here" is relative`},
		{"status", `{"sessionId":"` + strings.Repeat("long", maxResult) + `"}`, "long"},
	} {
		answer := s.call(c.tool, c.arguments)
		Contains(t, answer.text(), "Error: ", c.want)
		Equal(t, answer.Result.IsError, true)
		Equal(t, len(answer.text()) <= maxResult, true)
	}
}

func TestLoopArgumentsAsModelsWriteThem(t *testing.T) {
	for _, given := range []string{
		`{"max_iterations":7,"timeout_seconds":30,"output_schema":{"type":"object"}}`,
		`{"max_iterations":"7","timeout_seconds":30.0,"output_schema":"{\"type\":\"object\"}"}`,
	} {
		args := Must(jsonx.Strict[loopArgs]([]byte(given)))(t)
		Equal(t, Must(args.request(sessionLimits))(t), session.Request{Spec: spec.Spec{
			OutputSchema: json.RawMessage(`{"type":"object"}`),
			Limits:       spec.Limits{MaxIterations: 7, Timeout: 30 * time.Second},
			Defaults:     sessionLimits,
		}})
	}
	Equal(t, Must(loopArgs{}.request(sessionLimits))(t), session.Request{Spec: spec.Spec{Defaults: sessionLimits}})
}

func TestTaskOverridesItsBatch(t *testing.T) {
	defaults := spawnArgs{Prompt: "shared", Label: "batch", Extensions: true, Tools: []string{"read_file"}}
	task := Must(withDefaults(defaults, json.RawMessage(`{"Prompt":"own","label":null,"extensions":false}`)))(t)
	Equal(t, task, spawnArgs{Prompt: "own", Label: "batch", Tools: []string{"read_file"}})
}

func TestMessageParts(t *testing.T) {
	read := func(parts string, forRemote bool) (string, error) {
		given := Must(jsonx.Strict[message]([]byte(`{"parts":[` + parts + `]}`)))(t)
		_, said, err := given.read(forRemote)
		return said, err
	}
	const all = `{"type":"text","text":"Look"},{"type":"data","data":{"n":1}},` +
		`{"type":"file","uri":"file:///a.go"},{"type":"file","file":{"name":"b","bytes":"aGk="}}`
	Equal(t, Must(read(all, false))(t), "Look\n\n{\"n\":1}\n\nSee the file /a.go\n\nThe file b:\nhi")

	_, err := read(`{"type":"text","text":"Look"},{"type":"text"}`, false)
	Fails(t, err, "input_message.parts[1]: a part is")

	const binary = `{"type":"file","name":"c","bytes":"AAEC"}`
	_, err = read(binary, false)
	Fails(t, err, "input_message.parts[0]")
	Equal(t, Must(read(binary, true))(t), "See the file c")
}

func TestJSONPointer(t *testing.T) {
	const data = `{"a":[{"b":"deep"}],"0":true}`
	for pointer, want := range map[string]string{
		"":         data,
		"/a/0/b":   `"deep"`,
		"/0":       "true",
		"a":        "",
		"/a/1":     "",
		"/a/-1":    "",
		"/a/b":     "",
		"/a/0/b/0": "",
	} {
		Equal(t, string(valueAt(json.RawMessage(data), pointer)), want)
	}
}

func TestArgumentsAsHostsSendThem(t *testing.T) {
	s := newServer(t)
	Equal(t, s.call("sessions", `{"verbose":"true","wait_for_previous":false}`).text(), `{"count":0,"sessions":[]}`)
	for _, c := range []struct{ tool, arguments, want string }{
		{"wait", `{"sessionIds":"[\"s\"]","all":"False"}`, `there is no session "s"`},
		{"spawn_batch", `{"tasks":"[{\"prompt\":\"x\",\"max_cost_usd\":\"0\"}]"}`, "tasks[0]: max_cost_usd must be above 0"},
		{"spawn_batch", `{"tasks":["{\"promt\":\"x\"}"]}`, `unknown key "promt"`},
		{"sessions", `{"verbose":"perhaps"}`, `"verbose" must be true or false`},
		{"sessions", `{"wait_for_previos":true}`, `unknown key "wait_for_previos"`},
		{"wait", `{"sessionIds":"s"}`, `"sessionIds" must be an array`},
		{"spawn", `{"prompt":"x","attempts":0}`, "attempts must be from 1 to 16"},
	} {
		Contains(t, s.call(c.tool, c.arguments).text(), c.want)
	}
	kept := Must(decodeArguments[spawnArgs](mcp.Tool{}, []byte(`{"prompt":"[1]","label":"true"}`)))(t)
	Equal(t, kept, spawnArgs{Prompt: "[1]", Label: "true"})
}
