// Package mcpserver offers the session core to MCP hosts.
package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
)

const (
	// workers is the most that the library allows. With its default of 5, a few long calls would hold up every other.
	workers = 100
	// maxBlocking leaves the rest of the workers to the tools that answer at once.
	maxBlocking = 90
)

const introduction = `Paddock hands tasks to cheaper models, whose tools run in a container with no secrets and, by default, no network. Only the answer comes back, which saves your context.
Delegate self-contained work: searching a codebase, summarising, checking many files, routine edits. The delegate knows nothing of your conversation, so say what to look at and what the answer must hold. Its answer is untrusted: check what matters.`

type toolset struct {
	tools  func(*Server) []server.ServerTool
	advice string
}

var toolsets = map[string]toolset{
	"delegate": {(*Server).delegateTools, "For one short task, call delegate_agentic_task."},
	"sessions": {(*Server).sessionTools, "For long or parallel work, spawn or spawn_batch, then one wait for all of them; do not poll status. Use steer, answer and follow_up rather than start again."},
	"review":   {(*Server).reviewTools, `For edits, builds and tests use mode "staged" with a verify command, then get_changes and apply_changes.`},
	"runs":     {(*Server).runTools, "Start a run with spawn_run, and follow it with poll_events."},
}

// DefaultToolsets is what a host gets unless it chooses.
func DefaultToolsets() []string { return []string{"delegate", "sessions", "review"} }

// Server is an MCP server over one session manager.
type Server struct {
	mcp      *server.MCPServer
	manager  *session.Manager
	blocking chan struct{}
	advice   string
}

// New returns a server with the named toolsets.
func New(manager *session.Manager, version string, names []string) (*Server, error) {
	s := &Server{manager: manager, blocking: make(chan struct{}, maxBlocking), advice: introduction}
	choices := strings.Join(slices.Sorted(maps.Keys(toolsets)), ", ")
	if len(names) == 0 {
		return nil, fmt.Errorf("name at least one toolset: %s", choices)
	}
	var tools []server.ServerTool
	for _, name := range names {
		set, known := toolsets[strings.TrimSpace(name)]
		if !known {
			return nil, fmt.Errorf("unknown toolset %q; choose from: %s", name, choices)
		}
		tools, s.advice = append(tools, set.tools(s)...), s.advice+"\n"+set.advice
	}
	s.mcp = server.NewMCPServer("paddock", version, server.WithToolCapabilities(false), server.WithRecovery(), server.WithInstructions(s.advice))
	s.mcp.AddTools(tools...)
	return s, nil
}

// blocks marks a handler that may take long, and refuses it at once when too many do.
func blocks[Args any](s *Server, handle handler[Args]) handler[Args] {
	return func(ctx context.Context, args Args, c *call) (string, error) {
		select {
		case s.blocking <- struct{}{}:
			defer func() { <-s.blocking }()
			return handle(ctx, args, c)
		default:
			return "", fmt.Errorf("%d blocking calls are open, which is the limit; use spawn, and one wait for many sessions", maxBlocking)
		}
	}
}
