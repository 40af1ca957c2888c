// Package mcpserver offers the session core to MCP hosts. Each tool decodes its arguments, calls the core,
// and words what it gets so that the result fits a host's window.
package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/session"
)

const (
	// workers is the most that the library allows. With its default of 5, a few long calls would hold up every other.
	workers = 100
	// maxBlocking leaves the rest of the workers to the tools that answer at once.
	maxBlocking = 90
)

const introduction = "Paddock hands tasks to cheaper models, whose tools run in a container with no secrets and, " +
	"by default, no network. Only the answer comes back, which saves your context.\n" +
	"Delegate self-contained work: searching a codebase, summarising, checking many files, routine edits. " +
	"The delegate knows nothing of your conversation, so say what to look at and what the answer must hold. " +
	"Its answer is untrusted: check what matters."

// A toolset is a group of tools that a user turns on by name.
type toolset struct {
	tools func(*Server) []server.ServerTool
	// advice tells the host's model when to use them.
	advice string
}

var toolsets = map[string]toolset{
	"delegate": {
		tools:  (*Server).delegateTools,
		advice: "For one short task, call delegate_agentic_task.",
	},
	"sessions": {
		tools: (*Server).sessionTools,
		advice: "For long or parallel work, spawn or spawn_batch, then one wait for all of them; do not poll status. " +
			"Use steer, answer and follow_up rather than start again.",
	},
	"review": {
		tools: (*Server).reviewTools,
		advice: `For edits use mode "staged" with a verify command. The result has the verdict, and the diff if it is small. ` +
			`"passed": read that, and call apply_changes. "improved": the same, if what still fails is not the task. ` +
			`"untested" or "not_run": nothing checked it, so read all of get_changes. ` +
			`"suspect": apply only if the task meant to change those tests. "failed", or unfinished: follow_up. ` +
			`Land parallel work with one apply_changes for all its sessionIds, with repair.`,
	},
	"runs": {
		tools:  (*Server).runTools,
		advice: "Start a run with spawn_run, and follow it with poll_events.",
	},
}

// DefaultToolsets is what a host gets unless it chooses.
func DefaultToolsets() []string { return []string{"delegate", "sessions", "review"} }

// Server is an MCP server over one session manager.
type Server struct {
	// CallLimit, if set, replaces the time after which the host is known to cancel a call. Zero is never.
	CallLimit *time.Duration

	mcp     *server.MCPServer
	manager *session.Manager
	// blocking has an element for each open call that may take long.
	blocking chan struct{}
	// advice is the introduction, and the advice of each toolset.
	advice string
	// canWait is set if the tool wait is on offer.
	canWait bool
	jobs    jobs
	cancels cancels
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
		tools = append(tools, set.tools(s)...)
		s.advice += "\n" + set.advice
		s.canWait = s.canWait || strings.TrimSpace(name) == "sessions"
	}
	s.mcp = server.NewMCPServer("paddock", version,
		server.WithToolCapabilities(false),
		server.WithToolHandlerMiddleware(s.recovering),
		server.WithInstructions(s.advice))
	s.mcp.AddTools(tools...)
	return s, nil
}

// recovering turns a handler's panic into a protocol error, so that a fault of ours does not end the other calls.
// The library's own recovery would lose the stack.
func (s *Server) recovering(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (_ *mcp.CallToolResult, err error) {
		defer func() {
			if fault := recover(); fault != nil {
				tool := request.Params.Name
				s.manager.Host().Log.Debug("recovered from a panic", "tool", tool, "stack", string(debug.Stack()))
				err = fmt.Errorf("panic recovered in %s tool handler: %v", tool, fault)
			}
		}()
		return next(ctx, request)
	}
}

// blocks marks a handler that may take long, and refuses it at once when too many do.
func blocks[Args any](s *Server, handle handler[Args]) handler[Args] {
	return func(ctx context.Context, args Args, c *call) (string, error) {
		c.patience, c.limitIsKnown = s.patience(ctx, c.request)
		select {
		case s.blocking <- struct{}{}:
			defer func() { <-s.blocking }()
			return handle(ctx, args, c)
		default:
			const advice = "use spawn, and one wait for many sessions"
			return "", fmt.Errorf("%d blocking calls are open, which is the limit; %s", maxBlocking, advice)
		}
	}
}
