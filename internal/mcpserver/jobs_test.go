package mcpserver

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/land"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestWorkOutlastsItsCallAndTheSameCallJoinsIt(t *testing.T) {
	s := newServer(t).Server
	release := make(chan struct{})
	var started atomic.Int32
	call := func(ctx context.Context, patience time.Duration) (string, error) {
		c := &call{progress: &progress{}, patience: patience, limitIsKnown: true}
		return s.withinLimit(ctx, c, []byte("same"), func(ctx context.Context, _ func(string)) (string, error) {
			started.Add(1)
			select {
			case <-release:
				return "done", nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		})
	}
	Contains(t, Must(call(t.Context(), time.Millisecond))(t), `"stillRunning":true`, "same arguments")
	close(release)
	Equal(t, Must(call(t.Context(), time.Hour))(t), "done")
	Equal(t, started.Load(), 1)

	release = make(chan struct{})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := call(cancelled, time.Hour)
	Fails(t, err, "canceled")
	// That may have been the host's time limit, so the work has gone on.
	close(release)
	Equal(t, Must(call(t.Context(), time.Hour))(t), "done")
	Equal(t, started.Load(), 2)

	release = make(chan struct{})
	s.cancels.onStdio.Store(true)
	_, err = call(cancelled, time.Hour)
	Fails(t, err, "canceled")
	Equal(t, len(s.jobs.byCall), 0)
}

func TestTheResultOfAHundredSessionsFits(t *testing.T) {
	var landing land.Landing
	long := strings.Repeat("long/", 40)
	for range land.MaxSet / 2 {
		landing.Landed = append(landing.Landed, land.Landed{SessionID: long[:64], Result: changes.Result{Applied: slices.Repeat([]wire.Path{wire.Path(long)}, 50)}})
		landing.Refused = append(landing.Refused, land.Refusal{SessionID: long[:64], With: long[:64], Reason: long, Output: long, Broken: []string{long}})
	}
	result := applyArgs{}.resultOf(landing)
	Equal(t, sizeOf(result) < maxResult, true)
	Equal(t, len(result.Landed)+len(result.Refused)+result.Omitted, land.MaxSet)
}
