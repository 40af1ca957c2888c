package mcpserver

import (
	"context"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// hostLimits holds the time after which a host cancels a call by default, by a part of the name that it gives itself.
var hostLimits = map[string]time.Duration{
	"codex":  300 * time.Second,
	"cursor": 60 * time.Second,
	"gemini": 10 * time.Minute,
}

// forever is the patience of a host that has no limit.
const forever = maxSeconds * time.Second

// patience returns how long a call may block, so that its result reaches the host before that cancels it.
func (s *Server) patience(ctx context.Context, request mcp.CallToolRequest) time.Duration {
	var limit time.Duration
	for part, known := range hostLimits {
		if strings.Contains(strings.ToLower(hostName(ctx, request)), part) {
			limit = known
		}
	}
	if s.CallLimit != nil {
		limit = *s.CallLimit
	}
	if limit == 0 {
		return forever
	}
	return limit - min(limit/5, 20*time.Second)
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
