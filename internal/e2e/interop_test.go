//go:build interop || model

package e2e

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

var sdks = map[string][]string{"TypeScript": {"node", "testdata/interop/client.mjs"}, "Python": {"testdata/interop/venv/bin/python", "testdata/interop/client.py"}}

type step struct {
	Name string `json:"name"`
	Args args   `json:"args"`
	want string
}

// drive makes the calls with an official SDK, checks their results, and returns the tools that it was offered.
func (u *user) drive(sdk, target string, steps ...step) []string {
	t := u.t
	client := exec.CommandContext(t.Context(), sdks[sdk][0], sdks[sdk][1], target)
	client.Env, client.Stdin, client.Stderr = u.env, bytes.NewReader(jsonx.Raw(steps)), os.Stderr
	lines := strings.Split(string(Must(client.Output())(t)), "\n")
	for i, s := range steps {
		result := decode[struct {
			Text       string
			Structured map[string]json.RawMessage
		}](t, lines[i+1])
		Contains(t, result.Text, s.want)
		Equal(t, result.Structured != nil, strings.Contains(result.Text, `"run_id"`))
	}
	return decode[[]string](t, lines[0])
}

func TestInteropDelegationOnTheStandardLibrary(t *testing.T) {
	u := newUser(t, Steps(
		Call("list_dir", `{"path":"container"}`), Call("find_files", `{"pattern":"heap.go"}`), Bash("wc -l container/heap/heap.go"),
		Call("read_file", `{"path":"container/heap/heap.go"}`), Say("It is in container/heap.")))
	u.drive("TypeScript", Must(binary())(t), step{"delegate_agentic_task", args{"task": "Where is the heap?", "working_dir": GoSource(t)}, "It is in container/heap.\n\n[session: "})
	Contains(t, string(u.model.Requests()[4].Body), `heap/\nlist/\nring/`, `container/heap/heap.go\n`, "package heap")
}

// everyTool takes what allow_host answers, since that depends on whether the client can ask its user.
func everyTool(dir, allowed string) []step {
	a, run := args{"sessionId": "a"}, args{"run_id": "6"}
	waitFor := func(id, want string) step { return step{"wait", args{"sessionIds": []string{id}}, want} }
	return []step{
		{"init", args{"cwd": dir}, `"ready":true`}, {"models", args{}, "default/small"},
		{"delegate_task", args{"prompt": "say one"}, "one"}, {"delegate_agentic_task", args{"task": "echo two", "working_dir": dir}, "two"},
		{"list_recent_delegations", args{}, `"id":2`}, {"get_delegation_transcript", args{"delegation_id": 2}, "echo two"},
		{"run", args{"id": "a", "prompt": "ask", "cwd": dir, "mode": "staged", "verify": "grep -q three f"}, "q3-1"},
		{"allow_host", args{"sessionId": "a", "host": "downloads.example.com"}, allowed},
		{"steer", args{"sessionId": "a", "message": "echo three > f"}, `"steered":true`},
		{"answer", args{"sessionId": "a", "requestId": "q3-1", "value": "b"}, `"answered":true`}, waitFor("a", `"state":"done"`),
		{"get_changes", a, "+three"}, {"verify_changes", a, `"verdict":"passed"`}, {"apply_changes", a, `"applied":["f"]`},
		{"undo_changes", a, `"undone":["f"]`}, {"apply_changes", a, `"applied":["f"]`}, {"status", a, `"ask_caller"`},
		{"follow_up", args{"sessionId": "a", "prompt": "hang"}, `"turnsSoFar":3`}, {"abort", a, `"aborted":true`}, {"forget", a, `"forgotten":true`},
		{"spawn", args{"id": "b", "prompt": "cat f", "cwd": dir}, "starting"}, waitFor("b", "three"),
		{"spawn_run", args{"backend": "default", "role": "worker", "cwd": dir, "session_mode": "new", "prompt": "hang"}, `"run_id":"6"`},
		{"poll_events", args{"run_id": "6", "after_seq": 0}, "run_started"}, {"get_event_artifact", args{"run_id": "6", "seq": 1, "field_path": "/prompt"}, `"content":"hang"`},
		{"cancel_run", run, "cancelled"}, {"get_run", run, "cancelled"}, {"list_runs", args{}, "worker"},
		{"continue_run", args{"run_id": "6", "input_message": args{"role": "user", "parts": []args{{"type": "data", "data": args{"a": 1}}}}}, "resume"},
		{"spawn_batch", args{"tasks": []args{{"prompt": "say x"}}, "cwd": dir, "idPrefix": "c"}, "c-01"}, {"sessions", args{}, `"count":4`},
	}
}

func TestInteropEveryTool(t *testing.T) {
	for sdk := range sdks {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(sdk+" "+transport, func(t *testing.T) {
				u, dir, target := newUser(t, puppet), Dir(t, nil), Must(binary())(t)
				if transport == "http" {
					target = u.serveHTTP(dir, "--toolsets", "delegate,sessions,review,runs")
				}
				allowed := "paddock allow a downloads.example.com"
				if sdk == "TypeScript" && transport == "stdio" {
					allowed = "The user has allowed downloads.example.com"
				}
				steps := everyTool(dir, allowed)
				offered := u.drive(sdk, target, steps...)
				Equal(t, len(offered), 29)
				Equal(t, slices.DeleteFunc(offered, func(tool string) bool { return slices.ContainsFunc(steps, func(s step) bool { return s.Name == tool }) }), []string{})
			})
		}
	}
}

// The suite's other scenarios need its own sample tools, or sessions, resources, prompts or logging, which Paddock does not offer.
func TestInteropConformance(t *testing.T) {
	u := newUser(t, Echo)
	target := Must(url.Parse(u.serveHTTP(Dir(t, nil))))(t)
	// The suite sends no token.
	front := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = target
		r.Out.Header.Set("Authorization", "Bearer "+httpToken)
	}})
	defer front.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		suite := Must(filepath.Abs("testdata/interop/node_modules/.bin/conformance"))(t)
		report := Host(t, t.TempDir(), suite, "server", "--url", front.URL+"/mcp", "--scenario", scenario)
		Contains(t, report, " 0 failed, 0 warnings")
		t.Log(scenario, report[strings.LastIndex(report, "Passed"):])
	}
}
