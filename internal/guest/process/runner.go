//go:build linux

// Package process starts, limits, reaps and kills a sandbox's commands, and collects their output.
package process

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"sync/atomic"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A Runner runs the commands of one container. Its methods may be called concurrently.
type Runner struct {
	processes *processes
	logs      logs
	// chosenUser is nil until Become is called.
	chosenUser atomic.Pointer[Account]
}

// NewRunner starts to reap the container's processes. It must come before Harden, which closes /proc/self to the guest too.
func NewRunner() *Runner { return &Runner{processes: newProcesses()} }

// Strays lists, and may end, the processes that were started since the last service.
func (r *Runner) Strays(kill bool) string { return r.processes.strays(kill) }

// Become makes all later commands run as a user of the image.
func (r *Runner) Become(name string) error {
	as, err := LookUp(name)
	if err != nil {
		return err
	}
	r.chosenUser.Store(&as)
	return nil
}

// User returns whom commands and tools run as.
func (r *Runner) User() Account { return *cmp.Or(r.chosenUser.Load(), &Account{}) }

func (r *Runner) startService(args []string, as Account) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	child, err := r.processes.start(args, as, null, null, null)
	if err != nil {
		return err
	}
	r.processes.mu.Lock()
	defer r.processes.mu.Unlock()
	r.processes.serviceTag = child.tag
	return nil
}

// RunForTail runs a program until it or ctx ends, and replies with the end of its output.
func (r *Runner) RunForTail(ctx context.Context, args, env []string) (wire.Reply, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return wire.Reply{}, err
	}
	defer stdin.Close()
	var output text.TailWriter
	pipe, err := newOutputPipe(&output)
	if err != nil {
		return wire.Reply{}, err
	}
	// A server that has changed its user may open /dev/stderr for its log.
	_ = pipe.w.Chmod(0o666)
	as := r.User()
	as.env = slices.Concat(as.env, env)
	child, err := r.processes.start(args, as, stdin, pipe.w, pipe.w)
	_ = pipe.w.Close()
	if err != nil {
		return wire.Reply{}, err
	}
	exit := r.processes.wait(ctx, child, 0)
	pipe.drain()
	return wire.Reply{Text: output.String(), Exit: exit}, nil
}

// Output runs a program on some input until it or ctx ends, and returns all that it printed.
func (r *Runner) Output(ctx context.Context, args []string, input []byte) ([]byte, error) {
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	go func() {
		_, _ = feed.Write(input)
		_ = feed.Close()
	}()
	var output bytes.Buffer
	pipe, err := newOutputPipe(&output)
	if err != nil {
		return nil, err
	}
	child, err := r.processes.start(args, r.User(), stdin, pipe.w, pipe.w)
	_ = pipe.w.Close()
	if err != nil {
		return nil, err
	}
	r.processes.wait(ctx, child, 0)
	pipe.drain()
	return output.Bytes(), nil
}
