package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A host cancels a call when its user says so, and also when its own time limit is up. Only the first may end the work.

// cancels tells the two apart, and keeps the delegations whose calls were cut off.
type cancels struct {
	// onStdio is set if the host's messages pass through Write. Over HTTP, a cancel may be only a lost connection.
	onStdio atomic.Bool
	// timedOut is when the host last gave a time limit as its reason.
	timedOut atomic.Pointer[time.Time]

	mu     sync.Mutex
	cutOff map[string]cutOffRun
}

// A cutOffRun is a delegation whose caller never learned its id.
type cutOffRun struct {
	run *session.Run
	at  time.Time
	// waited is how long the host let the call take.
	waited time.Duration
}

var cancelForTime = text.Pattern(`(?i)notifications/cancelled[^\n]*(timed? ?out|deadline)`)

// Write looks at the host's messages, since the library does not pass on the reason for a cancel.
func (c *cancels) Write(messages []byte) (int, error) {
	if cancelForTime().Match(messages) {
		c.timedOut.Store(new(time.Now()))
	}
	return len(messages), nil
}

// userCancelled reports whether a call that has just been cancelled was so by a person.
// That is certain only of a host whose limit is known, since its calls return before that.
func (s *Server) userCancelled(c *call) bool {
	last := s.cancels.timedOut.Load()
	gaveTimeAsReason := last != nil && time.Since(*last) < time.Second
	return c.limitIsKnown && s.cancels.onStdio.Load() && !gaveTimeAsReason
}

// identify returns what two calls have in common only if they ask for the same, about the same attachments.
func (c *call) identify(request session.Request) string {
	key := c.request.Params.Name + string(jsonx.Raw(c.request.GetArguments()))
	for _, file := range request.Attachments {
		if !filepath.IsAbs(file) {
			file = filepath.Join(request.Dir, file)
		}
		if info, err := os.Stat(file); err == nil {
			key += fmt.Sprint(info.Size(), info.ModTime())
		}
	}
	return key
}

// startOrRejoin starts a delegation, unless the same call has just been cut off. That one's work is then taken up,
// and this call returns sooner than the last was cancelled.
func (s *Server) startOrRejoin(ctx context.Context, c *call, request session.Request) (*session.Run, error) {
	c.key = c.identify(request)
	s.cancels.mu.Lock()
	maps.DeleteFunc(s.cancels.cutOff, func(_ string, r cutOffRun) bool { return time.Since(r.at) > keepResult })
	earlier, found := s.cancels.cutOff[c.key]
	delete(s.cancels.cutOff, c.key)
	s.cancels.mu.Unlock()
	if !found {
		return s.start(ctx, request)
	}
	c.patience = min(c.patience, earlier.waited*4/5)
	c.footer = fmt.Sprintf("[This is the work of the same call, which your host cut off %s ago. "+
		"If files have changed since, call again.]", time.Since(earlier.at).Round(time.Second))
	return earlier.run, nil
}

// leave deals with a delegation whose call has been cancelled.
func (s *Server) leave(c *call, run *session.Run) {
	if s.userCancelled(c) {
		run.Abort()
		return
	}
	s.cancels.mu.Lock()
	defer s.cancels.mu.Unlock()
	if s.cancels.cutOff == nil {
		s.cancels.cutOff = map[string]cutOffRun{}
	}
	s.cancels.cutOff[c.key] = cutOffRun{run: run, at: time.Now(), waited: time.Since(c.started)}
}
