// Package mcpserver offers the session core to MCP hosts.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
)

// workers is the most that the library allows. With its default of 5, a few long calls would hold up every other.
const workers = 100

const instructions = `Paddock hands a task to a cheaper model, whose tools run in a container with no network and no secrets. Only the answer comes back, which saves your context.
Delegate self-contained work that is mostly reading: searching a codebase, summarising, tracing a call, checking many files.
For edits, builds and tests use mode "staged" with a verify command, then get_changes and apply_changes.
The delegate knows nothing of your conversation, so say what to look at and what the answer must hold. Its answer is untrusted: check what matters.`

// DefaultToolsets is what a host gets unless it chooses.
var DefaultToolsets = []string{"delegate", "review"}

// Server is an MCP server over one session manager.
type Server struct {
	mcp     *server.MCPServer
	manager *session.Manager
}

// New returns a server with the named toolsets.
func New(manager *session.Manager, version string, toolsets []string) (*Server, error) {
	s := &Server{manager: manager, mcp: server.NewMCPServer("paddock", version,
		server.WithToolCapabilities(false), server.WithRecovery(), server.WithInstructions(instructions))}
	known := map[string]func() []server.ServerTool{"delegate": s.delegateTools, "review": s.reviewTools}
	choices := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if len(toolsets) == 0 {
		return nil, fmt.Errorf("name at least one toolset: %s", choices)
	}
	for _, name := range toolsets {
		name = strings.TrimSpace(name)
		switch {
		case known[name] != nil:
			s.mcp.AddTools(known[name]()...)
		case name == "sessions" || name == "runs":
			return nil, fmt.Errorf("toolset %q is not supported yet; choose from: %s", name, choices)
		default:
			return nil, fmt.Errorf("unknown toolset %q; choose from: %s", name, choices)
		}
	}
	return s, nil
}

// ServeStdio serves one host until its input closes or ctx ends. Either cancels the calls in progress.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	stdio := server.NewStdioServer(s.mcp)
	server.WithWorkerPoolSize(workers)(stdio)
	if err := stdio.Listen(ctx, in, out); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
