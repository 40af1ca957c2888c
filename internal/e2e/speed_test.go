package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// calling makes as many calls as its prompt says, and takes its time over each turn.
func calling(pause time.Duration) Script {
	return func(ctx context.Context, r Request) Reply {
		time.Sleep(pause)
		finished := model.Text(fmt.Sprintf("make %d calls", r.Turn()))
		if slices.ContainsFunc(r.Messages, func(m model.Message) bool { return m.Content == finished }) {
			return Reply{Text: "done"}
		}
		return Bash(fmt.Sprint("echo ", r.Turn()))(ctx, r)
	}
}

func (h *host) delegateCalls(dir string, calls int) func() {
	return func() {
		Contains(h.t, h.call("delegate_agentic_task", args{"task": fmt.Sprintf("make %d calls", calls), "working_dir": dir, "max_iterations": 1000}), "done")
	}
}

// bareLoop runs the same loop with no MCP, log or sandbox. Its tool is bash, behind the given command.
func (u *user) bareLoop(dir string, wrapper ...string) {
	Must(agent.Run(u.t.Context(), agent.Task{Prompt: "make 20 calls", Backend: agent.Backend{BaseURL: u.model.URL}, Extra: []agent.Tool{{
		Name: "run_bash", Parameters: []byte("{}"), Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
			command := append(slices.Clip(wrapper), "bash", "-c", decode[struct{ Command string }](u.t, string(arguments)).Command)
			return Host(u.t, dir, command[0], command[1:]...), nil
		}}}}))(u.t)
}

func (u *user) settle() {
	Eventually(u.t, patience, "the engine is idle", func() bool { return len(u.leftovers()) == 0 })
}

func BenchmarkInstantModel(b *testing.B) {
	u, dir, id := newUser(b, calling(0)), GoSource(b), ""
	h := u.serve()
	h.delegateCalls(dir, 1)()
	times := Medians(b, 1, "20-calls - 200-calls - docker-exec -", h.delegateCalls(dir, 20), u.settle, h.delegateCalls(dir, 200), u.settle, func() {
		id = strings.TrimSpace(Host(b, "", "docker", "run", "--detach", "--network=none", "--volume", dir+":"+dir+":ro", Debian, "sleep", "600"))
		u.bareLoop(dir, "docker", "exec", id)
	}, func() { Host(b, "", "docker", "rm", "--force", id) })
	b.ReportMetric(times[4]/times[0], "x-faster-than-exec")
	b.ReportMetric(times[2]/times[0], "200-calls-x-20")
}

func BenchmarkThinkingModel(b *testing.B) {
	u, dir := newUser(b, calling(300*time.Millisecond)), GoSource(b)
	h := u.serve()
	h.delegateCalls(dir, 1)()
	times := Medians(b, 1, "paddock - no-sandbox", h.delegateCalls(dir, 20), u.settle, func() { u.bareLoop(dir) })
	b.ReportMetric(times[0]/times[2], "x-no-sandbox")
}

// BenchmarkStartUp has no engine to call.
func BenchmarkStartUp(b *testing.B) {
	u := newUser(b, Echo).with("DOCKER_HOST=unix:///nonexistent")
	u.ok("statusline")
	const requests = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}` + "\n"
	var server *exec.Cmd
	times := Medians(b, 1, "tool-list - statusline node", func() {
		server = u.command("serve")
		server.Stdin = strings.NewReader(requests)
		replies := bufio.NewScanner(Must(server.StdoutPipe())(b))
		Check(b, server.Start())
		for replies.Scan() && !strings.Contains(replies.Text(), `"inputSchema"`) {
			Contains(b, replies.Text(), "serverInfo")
		}
		Contains(b, replies.Text(), "delegate_task")
	}, func() { Check(b, server.Wait()) }, func() { u.ok("statusline") }, func() { Host(b, "", "node", "-e", "0") })
	b.ReportMetric(times[0]/times[3], "tool-list-x-node")
	b.ReportMetric(times[2]/times[3], "statusline-x-node")
}
