package mcpserver

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestToolsetsAreChosenByName(t *testing.T) {
	manager := newServer(t).manager
	_, err := New(manager, "test", nil)
	Fails(t, err, "at least one toolset")
	_, err = New(manager, "test", []string{"review", "sesions"})
	Fails(t, err, `unknown toolset "sesions"`, "delegate, review, runs, sessions")

	s := Must(New(manager, "test", []string{" review "}))(t)
	Equal(t, len(s.mcp.ListTools()), 4)
	Contains(t, s.advice, "get_changes")
	Lacks(t, s.advice, "spawn")
}

func faultyHandler(context.Context, struct{}, *call) (string, error) { panic("a fault of ours") }

func TestPanicIsLoggedAndTheServerLives(t *testing.T) {
	s := newServer(t)
	s.mcp.AddTools(newTool("faulty", "", blocks(s.Server, faultyHandler)))

	answer := s.call("faulty", `{}`)
	Equal(t, answer.Error.Message, "panic recovered in faulty tool handler: a fault of ours")
	Contains(t, s.log.String(), "level=DEBUG", "recovered from a panic", "tool=faulty", "mcpserver.faultyHandler")
	Equal(t, len(s.blocking), 0)
	Equal(t, s.call("sessions", `{}`).text(), `{"count":0,"sessions":[]}`)
}

func TestBlockingCallsAreLimited(t *testing.T) {
	s := newServer(t)
	entered := make(chan struct{})
	release := make(chan struct{})
	slow := blocks(s.Server, func(context.Context, struct{}, *call) (string, error) {
		entered <- struct{}{}
		<-release
		return "done", nil
	})
	s.mcp.AddTools(newTool("slow", "", slow))
	var open sync.WaitGroup
	for range maxBlocking {
		open.Go(func() { Equal(t, s.call("slow", `{}`).text(), "done") })
		<-entered
	}
	Contains(t, s.call("wait", `{"sessionIds":["s"]}`).text(), "90 blocking calls are open")
	Equal(t, s.call("sessions", `{}`).Result.IsError, false)

	close(release)
	open.Wait()
	Lacks(t, s.call("wait", `{"sessionIds":["s"]}`).text(), "blocking calls")
}

func TestCancelledCallDoesNotReachItsHandler(t *testing.T) {
	s := newServer(t)
	s.mcp.AddTools(newTool("faulty", "", faultyHandler))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	Equal(t, s.send(ctx, `{"name":"faulty"}`).text(), "Error: context canceled")
}

func TestEveryObjectInASchemaHasProperties(t *testing.T) {
	for name, tool := range newServer(t).mcp.ListTools() {
		for _, property := range tool.Tool.InputSchema.Properties {
			described := string(jsonx.Raw(property))
			if strings.Count(described, `"type":"object"`) != strings.Count(described, `"properties":{"`) {
				t.Errorf("%s has an object that Gemini would refuse: %s", name, described)
			}
		}
	}
}

func TestPatienceIsBelowTheHostsLimit(t *testing.T) {
	s := newServer(t)
	for agent, want := range map[string]time.Duration{
		"codex-mcp-client/0.177.3": 280 * time.Second,
		"Cursor/2.0":               48 * time.Second,
		"gemini-cli-mcp-client":    580 * time.Second,
		"claude-ai":                48 * time.Second,
		"Cline":                    48 * time.Second,
		"other":                    forever,
		"claude-code/2.1":          forever,
	} {
		patience, _ := s.patience(t.Context(), mcp.CallToolRequest{Header: http.Header{"User-Agent": {agent}}})
		Equal(t, patience, want)
		client := server.NewInProcessSession("id", nil)
		client.SetClientInfo(mcp.Implementation{Name: agent})
		patience, isKnown := s.patience(s.mcp.WithContext(t.Context(), client), mcp.CallToolRequest{})
		Equal(t, patience, want)
		Equal(t, isKnown, agent != "other")
	}
}
