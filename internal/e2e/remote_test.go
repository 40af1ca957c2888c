package e2e

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const remoteToken = "invented-token-5d2f81"

// remotePuppet does what a message's first part says, and else repeats the message and its credential.
type remotePuppet struct {
	authorization atomic.Value
	cancelled     atomic.Bool
}

func (p *remotePuppet) Execute(ctx context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if c.StoredTask == nil {
			yield(a2a.NewSubmittedTask(c, c.Message), nil)
		}
		yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateWorking, nil), nil)
		order := c.Message.Parts[0].Text()
		state, ordered := map[string]a2a.TaskState{"ask": a2a.TaskStateInputRequired, "reject": a2a.TaskStateRejected}[order]
		if order == "auth" {
			yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateAuthRequired, nil), nil)
			for p.authorization.Load() == "" && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		}
		if order == "hang" {
			<-ctx.Done()
			return
		} else if !ordered {
			state = a2a.TaskStateCompleted
			first := a2a.NewArtifactEvent(c, a2a.NewTextPart(fmt.Sprintf("resumed=%t context=%s ", c.StoredTask != nil, c.ContextID)))
			yield(first, nil)
			yield(a2a.NewArtifactUpdateEvent(c, first.Artifact.ID, append(c.Message.Parts, a2a.NewTextPart(fmt.Sprint(p.authorization.Load(), c.Message.Metadata["cwd"])))...), nil)
		}
		yield(a2a.NewStatusUpdateEvent(c, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("after "+order))), nil)
	}
}

func (p *remotePuppet) Cancel(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	p.cancelled.Store(true)
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateCanceled, nil), nil)
	}
}

func startRemote(t *testing.T, version string, streaming bool) (string, *remotePuppet) {
	p, mux := &remotePuppet{}, http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.authorization.Store(r.Header.Get("Authorization"))
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	card := fmt.Sprintf(`"supportedInterfaces":[{"url":"%s/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]`, server.URL)
	handler := a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(p))
	if version == "0.3" {
		card, handler = fmt.Sprintf(`"url":"%s/rpc","protocolVersion":"0.3.0","preferredTransport":"JSONRPC"`, server.URL), a2av0.NewJSONRPCHandler(a2asrv.NewHandler(p))
	}
	mux.Handle("/rpc", handler)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name":"puppet","capabilities":{"streaming":%t},%s}`, streaming, card)
	})
	return server.URL, p
}

func remoteUser(t *testing.T, allowed string) *user {
	u := newUser(t, Echo).with("DOCKER_HOST=unix:///nonexistent")
	Put(t, u.config, Files{"config.toml": fmt.Sprintf("[agents.a2a]\nallow = [%q]\n", allowed)})
	return u
}

func said(text string) args {
	return args{"role": "user", "parts": []args{{"type": "text", "text": text}}}
}

// until returns a run once it has the status.
func (h *host) until(id, status string) (run string) {
	h.t.Helper()
	Eventually(h.t, patience, "run "+id+" is "+status, func() bool {
		if run = h.call("get_run", args{"run_id": id}); status != "failed" && strings.Contains(run, `"status":"failed"`) {
			h.t.Fatal(run)
		}
		return strings.Contains(run, `"status":"`+status+`"`)
	})
	return run
}

func TestRemoteAgent(t *testing.T) {
	for _, c := range []struct {
		version   string
		streaming bool
	}{{"1.0", true}, {"0.3", true}, {"1.0", false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			address, puppet := startRemote(t, c.version, c.streaming)
			u, dir := remoteUser(t, address), Dir(t, nil)
			h := u.serve("--toolsets", "runs")
			spawn := func(prompt string) string {
				return h.call("spawn_run", args{"backend": "remote_a2a", "role": "r", "cwd": dir, "session_mode": "new", "prompt": prompt, "backend_config": args{"agent_url": address}})
			}
			Contains(t, spawn("ask"), `"outside_sandbox":true`)
			Contains(t, h.until("1", "input_required"), "after ask")
			h.call("continue_run", args{"run_id": "1", "input_message": args{"parts": []args{
				{"type": "text", "text": "auth"}, {"type": "data", "data": args{"n": 1}}, {"type": "file", "name": "f.bin", "bytes": "AP8="}}}})
			h.until("1", "auth_required")
			h.call("continue_run", args{"run_id": "1", "backend_config": args{"auth_token": remoteToken}, "input_message": said(remoteToken)})
			done := h.until("1", "completed")
			Contains(t, done, "resumed=true", `{\"n\":1}`, "f.bin, 2 bytes", "Bearer [redacted]"+dir)
			Contains(t, h.call("poll_events", args{"run_id": "1", "after_seq": 0, "limit": 100}), `"artifact_added"`, `"bytes":"AP8="`, "outside the sandbox")
			_, thread, _ := strings.Cut(done, "context=")
			h.call("continue_run", args{"run_id": "1", "input_message": said("more")})
			Contains(t, h.until("2", "completed"), "resumed=false context="+thread[:36], "Bearer [redacted]")

			spawn("reject")
			h.until("3", "rejected")
			spawn("hang")
			Eventually(t, patience, "the task has an id", func() bool {
				return strings.Contains(h.call("poll_events", args{"run_id": "4", "after_seq": 0}), "task_id")
			})
			h.call("cancel_run", args{"run_id": "4"})
			Equal(t, puppet.cancelled.Load(), true)

			spawn("ask")
			h.until("5", "input_required")
			h.kill()
			Contains(t, u.ok("run", "--resume-last", "--cd", dir, "late"), "resumed=true")
			Lacks(t, Host(t, u.state, "sh", "-c", "cat delegations.db*"), remoteToken)
		})
	}
}

func TestRemoteAgentMustBeAllowed(t *testing.T) {
	t.Parallel()
	address, puppet := startRemote(t, "1.0", true)
	h := remoteUser(t, address+"/card").serve("--toolsets", "runs")
	spawn := args{"backend": "remote_a2a", "role": "r", "cwd": Dir(t, nil), "session_mode": "new", "prompt": "x"}
	for _, url := range []string{address, address + "/cardigan", address + "/card/../rpc", address + "/card/%2e%2e/rpc", address + "0/card", "file:///card"} {
		spawn["backend_config"] = args{"agent_url": url}
		h.fail("spawn_run", spawn, "is not allowed")
	}
	Equal(t, puppet.authorization.Load(), nil)
	spawn["backend_config"] = args{"agent_url": address + "/card"}
	h.call("spawn_run", spawn)
	Contains(t, string(jsonx.Raw(h.until("1", "failed")))+h.call("poll_events", args{"run_id": "1", "after_seq": 0}), "/rpc", "is not allowed")
	spawn["mode"], spawn["max_cost_usd"] = "staged", 1
	h.fail("spawn_run", spawn, "cannot honour a mode that writes", "cannot honour max_cost_usd")
}
