package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	readyTimeout = 2 * time.Minute
	// replyGrace is how long past that the guest may take to say what is missing.
	replyGrace = 30 * time.Second
	// The end of a log has at most these.
	logLines = 20
	logBytes = 2 << 10
)

// A run is one container of a service.
type run struct {
	Definition
	group *Group

	// began is when its container was asked for.
	began time.Time
	// settled is closed once the service is ready or has failed to start. The next three are fixed from then on.
	settled chan struct{}
	link    *link.Link
	failure error
	// advice is added to a failure.
	advice string

	// ended is set if it was ready, and no longer runs.
	ended atomic.Pointer[ending]

	// For a member of a Project, connected is set and started is closed once its program runs.
	connected atomic.Pointer[link.Link]
	started   chan struct{}
}

// An ending says why a service's program no longer runs, and what it wrote last.
type ending struct {
	reason, log string
	succeeded   bool
}

func (e ending) String() string {
	lines := strings.Split(strings.TrimSpace(text.Tail(e.log, logBytes)), "\n")
	end := text.Printable(strings.Join(lines[max(len(lines)-logLines, 0):], "\n"))
	if end == "" {
		return e.reason + ". Its log is empty."
	}
	return e.reason + ". The end of its log:\n" + end
}

// await returns once the service is ready.
func (r *run) await(ctx context.Context) error {
	select {
	case <-r.settled:
		return r.failure
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// live runs the service until it or life ends. Its error is that of removing the container.
func (r *run) live(life context.Context) error {
	var err error
	r.began = time.Now()
	r.link, err = r.dial(life)
	if err != nil {
		r.fail(life, err.Error())
		return nil
	}
	// The container is about to be removed, so nothing need wait for its guest.
	defer context.AfterFunc(life, r.link.HangUp)()
	running, stop := context.WithCancelCause(life)
	defer stop(nil)
	endings := make(chan ending, 1)
	go func() {
		endings <- r.runProgram(running)
		stop(nil)
	}()
	r.group.running.Go(func() { r.guardDisk(running, stop) })

	if err := r.awaitReady(running); err != nil {
		// A lost guest ends the program's call too, and that says more.
		if !errors.Is(err, link.ErrLost) {
			stop(err)
		}
		r.fail(life, (<-endings).String())
		return r.link.Close()
	}
	close(r.settled)
	end := <-endings
	r.ended.Store(&end)
	if life.Err() == nil {
		r.group.config.Tell(fmt.Sprintf("Service %s has ended, and starts anew at the next command, without its data: %s",
			r.Name, end))
	}
	return r.link.Close()
}

func (r *run) fail(life context.Context, why string) {
	defer close(r.settled)
	if life.Err() != nil {
		r.failure = context.Cause(life)
		return
	}
	r.failure = errors.New(strings.TrimSpace("service " + r.Name + " did not start: " + why + "\n" + r.advice))
	if !r.began.IsZero() && time.Since(r.began) >= cmp.Or(r.group.config.ReadyTimeout, readyTimeout) {
		r.failure = NeverReadyError{r.failure}
	}
}

// A NeverReadyError is the failure of a service that has had all of its time. Another try would only take as long.
type NeverReadyError struct{ error }

// runProgram returns once the service's program has ended, or ctx has ended it.
func (r *run) runProgram(ctx context.Context) ending {
	reply, err := r.link.Ask(ctx, wire.Request{Server: &wire.Server{Args: r.args(), Env: r.home()}})
	end := ending{log: reply.Text}
	switch {
	case errors.Is(err, link.ErrLost):
		end.reason = r.link.Fate()
	case err != nil:
		end.reason = text.Line(err.Error(), 500)
	case reply.Exit.OutOfMemory:
		end.reason = "it ran out of memory at limits.memory (" + units.BytesSize(float64(r.group.config.Spec.Memory)) + ")"
	case reply.Exit.Signal != "":
		end.reason = "it was killed by " + text.Line(reply.Exit.Signal, 20)
	default:
		end.reason = fmt.Sprintf("it exited with code %d", reply.Exit.Code)
		end.succeeded = reply.Exit.Code == 0
	}
	return end
}

func (r *run) awaitReady(ctx context.Context) error {
	timeout := cmp.Or(r.group.config.ReadyTimeout, readyTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout+replyGrace, errors.New("its container did not answer in time"))
	defer cancel()
	_, err := r.link.Ask(ctx, wire.Request{Ready: &wire.Ready{Port: r.Port, Script: r.Ready, Env: r.home(), Timeout: timeout}})
	return err
}
