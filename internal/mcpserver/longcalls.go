package mcpserver

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
)

// heartbeat keeps a host's idle timer from running out during a slow build or model call.
const heartbeat = 10 * time.Second

// progress sends one call's progress notifications, if the host asked for them.
type progress struct {
	mu     sync.Mutex
	send   func(count int, message string) // nil if unwanted, or once the call has ended
	count  int
	latest string
	timer  *time.Timer
}

func startProgress(ctx context.Context, request mcp.CallToolRequest) *progress {
	p := &progress{latest: "Working"}
	if request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return p
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.send = func(count int, message string) {
		params := map[string]any{"progressToken": request.Params.Meta.ProgressToken, "progress": count, "message": message}
		// The library drops a notification if the host is not reading. The next one makes up for it.
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress", params)
	}
	p.timer = time.AfterFunc(heartbeat, func() { p.report("") })
	return p
}

// report sends a message, or repeats the last one for "".
func (p *progress) report(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.send == nil {
		return
	}
	if message != "" {
		p.latest = message
	}
	p.count++
	p.send(p.count, p.latest)
	p.timer.Reset(heartbeat)
}

// watch reports the start of each of the delegate's tool calls.
func (p *progress) watch(event store.Event) {
	if history.StartsCall(event) {
		p.report(history.Call(event.Data))
	}
}

// stop ends the notifications. A delegation may outlive its call, and still report.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.send != nil {
		p.send = nil
		p.timer.Stop()
	}
}

// hostLimits holds the time after which a host cancels a call by default, by a part of the name that it gives itself.
var hostLimits = map[string]time.Duration{
	"claude-code": 0,
	"claude-ai":   60 * time.Second, // Claude Desktop
	"cline":       60 * time.Second,
	"codex":       300 * time.Second,
	"cursor":      60 * time.Second,
	"gemini":      10 * time.Minute,
}

// forever is the patience of a host that has no limit.
const forever = maxSeconds * time.Second

// patience returns how long a call may block, so that its result reaches the host before that cancels it.
func (s *Server) patience(ctx context.Context, request mcp.CallToolRequest) (_ time.Duration, isKnown bool) {
	var limit time.Duration
	for part, known := range hostLimits {
		if strings.Contains(strings.ToLower(hostName(ctx, request)), part) {
			limit = known
			isKnown = true
		}
	}
	if s.CallLimit != nil {
		limit = *s.CallLimit
		isKnown = true
	}
	if limit == 0 {
		return forever, isKnown
	}
	return limit - min(limit/5, 20*time.Second), isKnown
}

// hostName returns what the host called itself at the start. Over HTTP nothing is kept from then, but each request says it.
func hostName(ctx context.Context, request mcp.CallToolRequest) string {
	if client, known := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); known {
		if name := client.GetClientInfo().Name; name != "" {
			return name
		}
	}
	return request.Header.Get("User-Agent")
}
