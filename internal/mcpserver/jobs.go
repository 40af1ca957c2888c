package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// keepResult is how long the result of a job waits for its caller to come back.
const keepResult = 10 * time.Minute

// jobs holds the checks and applies that have outlasted their call. The same call again joins its job.
type jobs struct {
	mu     sync.Mutex
	byCall map[string]*job
}

// A job is one piece of work, and once done is closed its result.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
	said   string
	err    error
	ended  time.Time
	// caller is the call that waits for it, or that did last. Latest is its last line of progress.
	caller atomic.Pointer[call]
	latest atomic.Pointer[string]
}

// work is what a job does. It says how far it has come through report.
type work func(ctx context.Context, report func(line string)) (string, error)

// withinLimit returns the result of some work, or before the host's time limit says that the work goes on.
// Arguments tells it from other work of the same tool.
func (s *Server) withinLimit(ctx context.Context, c *call, arguments []byte, do work) (string, error) {
	key := c.request.Params.Name + string(arguments)
	j := s.jobFor(key, c, do)
	select {
	case <-j.done:
	case <-ctx.Done():
		if !s.userCancelled(c) {
			return "", context.Cause(ctx)
		}
		j.cancel()
		<-j.done
	case <-time.After(c.patience):
		return encode(stillAtIt{
			Running:  true,
			Progress: text.Line(*j.latest.Load(), 300),
			Next:     "It goes on. Call " + c.request.Params.Name + " again with the same arguments to get the result.",
		})
	}
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	if s.jobs.byCall[key] == j {
		delete(s.jobs.byCall, key)
	}
	return j.said, j.err
}

// stillAtIt is the result of a call that returns before its job has ended.
type stillAtIt struct {
	Running  bool   `json:"stillRunning"`
	Progress string `json:"progress"`
	Next     string `json:"next"`
}

// jobFor returns the job with a key, and starts it if there is none.
func (s *Server) jobFor(key string, c *call, do work) *job {
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	s.jobs.dropEnded(keepResult)
	if j := s.jobs.byCall[key]; j != nil {
		j.caller.Store(c)
		return j
	}
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{cancel: cancel, done: make(chan struct{})}
	j.caller.Store(c)
	j.latest.Store(new("Starting"))
	if s.jobs.byCall == nil {
		s.jobs.byCall = map[string]*job{}
	}
	s.jobs.byCall[key] = j
	s.manager.Go(func(closing context.Context) {
		defer close(j.done)
		defer cancel()
		defer context.AfterFunc(closing, cancel)()
		defer func() {
			j.ended = time.Now()
			if fault := recover(); fault != nil {
				s.manager.Host().Log.Debug("recovered from a panic", "stack", string(debug.Stack()))
				j.err = fmt.Errorf("internal error: %v", fault)
			}
		}()
		j.said, j.err = do(ctx, func(line string) {
			j.latest.Store(&line)
			j.caller.Load().report(line)
		})
	})
	return j
}

// dropEnded forgets the results that have waited for longer than some time. It needs the mutex held.
func (all *jobs) dropEnded(age time.Duration) {
	maps.DeleteFunc(all.byCall, func(_ string, j *job) bool {
		select {
		case <-j.done:
			return time.Since(j.ended) >= age
		default:
			return false
		}
	})
}
