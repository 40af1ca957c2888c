package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/wire"
)

const restartPause = 500 * time.Millisecond

var errCompleted = errors.New("it has ended")

// Await returns once each of the named services has come to its stage.
func (g *Group) Await(ctx context.Context, stages map[string]Stage) error {
	for name, stage := range stages {
		r := g.latest(name)
		if r == nil {
			continue // the sandbox, which starts by itself
		}
		reached := r.settled
		if stage == Started {
			reached = r.started
		}
		select {
		case <-reached:
		case <-r.settled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if r.connected.Load() == nil || stage != Started {
			if err := r.await(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// mustComplete reports whether another service, or the sandbox, waits for this one's end.
func (r *run) mustComplete() bool {
	project := r.group.config.Project
	for _, m := range append([]Member{project.Main}, project.Services...) {
		if m.After[r.Name] == Completed {
			return true
		}
	}
	return false
}

// liveAsMember is live, for a service of a Project. Its container outlasts its program, since its files may be asked for.
func (r *run) liveAsMember(life context.Context) error {
	err := r.group.Await(life, r.member.After)
	if err == nil {
		r.link, err = r.dial(life)
	}
	if err != nil {
		r.fail(life, err.Error())
		return nil
	}
	defer context.AfterFunc(life, r.link.HangUp)()
	running, stop := context.WithCancelCause(life)
	defer stop(nil)
	r.group.running.Go(func() { r.guardDisk(running, stop) })
	if err := r.startMember(running); err != nil {
		r.fail(life, err.Error())
		return r.link.Close()
	}
	close(r.settled)
	<-running.Done()
	if life.Err() == nil {
		r.group.config.Tell(fmt.Sprintf("Service %s was stopped: %v", r.Name, context.Cause(running)))
	}
	return r.link.Close()
}

// startMember returns once the program is healthy, or has ended well.
func (r *run) startMember(ctx context.Context) error {
	if len(r.member.Dirs) > 0 {
		ensure := wire.Exec{Args: append([]string{wire.Self, "ensure"}, r.member.Dirs...), User: "0"}
		if _, err := r.exec(ctx, ensure, nil); err != nil {
			return err
		}
	}
	if err := r.findProgram(ctx); err != nil {
		return err
	}
	r.connected.Store(r.link)
	checking, stopChecking := context.WithCancelCause(ctx)
	defer stopChecking(nil)
	r.group.running.Go(func() { stopChecking(r.keepRunning(ctx)) })
	close(r.started)
	var err error
	if r.mustComplete() {
		<-checking.Done()
	} else {
		err = AwaitHealth(checking, r.own.Health, func(args []string, timeout time.Duration, output io.Writer) (int, error) {
			return r.exec(checking, wire.Exec{Args: args, Env: r.home(), Timeout: timeout}, output)
		})
	}
	if cause := context.Cause(checking); cause != nil {
		err = cause
	}
	if errors.Is(err, errCompleted) {
		return nil
	}
	return err
}

// findProgram fails the start of a service that cannot run at all. With no health check, nothing else would.
func (r *run) findProgram(ctx context.Context) error {
	program := r.args()[0]
	code, err := r.exec(ctx, wire.Exec{Args: []string{wire.Self, "which", program}}, io.Discard)
	if err == nil && code != 0 {
		return fmt.Errorf("its image has no program %q that can be run; correct its command or entrypoint", program)
	}
	return err
}

// keepRunning runs the program for as long as its policy of restarts says, and returns why it ended.
func (r *run) keepRunning(ctx context.Context) error {
	for {
		end := r.runProgram(ctx)
		again := r.member.Restart == "always" && !r.mustComplete() || r.member.Restart == "on-failure" && !end.succeeded
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !again && end.succeeded:
			return errCompleted
		case !again || r.link.Ended():
			r.group.config.Notify(fmt.Sprintf("Service %s has ended: %s", r.Name, end))
			return errors.New(end.String())
		}
		select {
		case <-time.After(restartPause):
		case <-ctx.Done():
		}
	}
}

func (r *run) exec(ctx context.Context, command wire.Exec, output io.Writer) (int, error) {
	request := wire.Request{Exec: &command}
	reply, err := r.link.Call(ctx, link.Exchange{Request: request, Stdin: strings.NewReader(""), Stdout: output, Stderr: output})
	return reply.Exit.Code, err
}
