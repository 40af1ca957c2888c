package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/client"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

// createsOverlap asks for two containers at once, and reports whether the engine had both requests at one time.
// The first request waits for the second, but no longer than patience.
func createsOverlap(t *testing.T, keepID bool, patience time.Duration) bool {
	var overlapped atomic.Bool
	meeting := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
			overlapped.Store(true)
		case <-time.After(patience):
		}
		fmt.Fprint(w, `{"Id": "made"}`)
	}))
	defer server.Close()
	connection := Must(client.NewClientWithOpts(client.WithHost("tcp://" + server.Listener.Addr().String())))(t)
	defer connection.Close()
	user := env.Process().With("PADDOCK_STATE_DIR", t.TempDir())
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			// Each has an engine of its own, as two processes do.
			made := &dockerContainer{on: &Engine{client: connection, env: user, keepID: keepID}}
			if err := made.create(t.Context(), engine.Spec{Command: []string{"guest", "serve"}}); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	return overlapped.Load()
}

func TestOnlyRootlessPodmanCreatesOneContainerAtATime(t *testing.T) {
	Equal(t, createsOverlap(t, true, 100*time.Millisecond), false)
	Equal(t, createsOverlap(t, false, time.Minute), true)
}
