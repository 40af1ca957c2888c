package mcpserver

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

// An inbox is a client that keeps its notifications.
type inbox chan mcp.JSONRPCNotification

func (inbox) Initialize()                                           {}
func (inbox) Initialized() bool                                     { return true }
func (inbox) SessionID() string                                     { return "test" }
func (i inbox) NotificationChannel() chan<- mcp.JSONRPCNotification { return i }

// progressOf calls a slow tool on a simulated clock, and returns the notifications that the client got.
func progressOf(t *testing.T, params string) (got []string) {
	s := newServer(t)
	synctest.Test(t, func(t *testing.T) {
		var ended *call
		slow := func(_ context.Context, _ struct{}, c *call) (string, error) {
			time.Sleep(heartbeat + time.Second)
			c.watch(store.Event{Type: store.CommandStarted, Data: store.Data{Name: "run_bash", Command: "make\ntest"}})
			c.watch(store.Event{Type: store.CommandFinished})
			time.Sleep(heartbeat + time.Second)
			ended = c
			return "done", nil
		}
		s.mcp.AddTools(newTool("slow", "", slow))
		client := make(inbox, 100)
		Equal(t, s.send(s.mcp.WithContext(t.Context(), client), params).text(), "done")

		ended.report("too late")
		time.Sleep(3 * heartbeat)
		for len(client) > 0 {
			fields := (<-client).Params.AdditionalFields
			got = append(got, fmt.Sprintf("%v %v %v", fields["progressToken"], fields["progress"], fields["message"]))
		}
	})
	return got
}

func TestProgressRepeatsItselfUntilTheCallEnds(t *testing.T) {
	got := progressOf(t, `{"name":"slow","_meta":{"progressToken":"p"}}`)
	Equal(t, got, []string{"p 1 Working", "p 2 run_bash make test", "p 3 run_bash make test"})
}

func TestNoProgressUnlessAskedFor(t *testing.T) {
	Equal(t, progressOf(t, `{"name":"slow"}`), nil)
}
