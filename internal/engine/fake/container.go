package fake

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"sync"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// Hang is a script that runs until it is cancelled. Any other is answered at once, with its own text.
const Hang = "hang"

// A Container has a guest that speaks the protocol, and does nothing.
type Container struct {
	net.Conn
	// Spec is what it was started with.
	Spec engine.Spec

	engine   *Engine
	number   int
	guestEnd net.Conn
	removal  sync.Once
}

func newContainer(e *Engine, number int, spec engine.Spec) *Container {
	hostEnd, guestEnd := net.Pipe()
	c := &Container{Conn: hostEnd, Spec: spec, engine: e, number: number, guestEnd: guestEnd}
	go c.serve()
	return c
}

func (c *Container) serve() {
	mux, err := wire.Listen(c.guestEnd)
	if err != nil {
		return
	}
	defer mux.Close()
	for {
		stream, err := mux.Accept()
		if err != nil {
			return
		}
		go c.answer(stream)
	}
}

func (c *Container) answer(stream net.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.Request](stream, io.Discard, io.Discard)
	if err != nil {
		return
	}
	var reply wire.Reply
	switch {
	case request.Unpack != nil, request.Exec != nil && !request.Exec.Service:
		_ = wire.ReceiveInput(io.Discard, stream) // the host reports what it could not send
	case request.Hello != nil:
		reply.Report = c.report()
	case request.Peek != nil:
		reply.Text = c.peek(string(request.Peek.Path))
	case request.KillAll != nil:
		c.engine.note(fmt.Sprint("kill all ", c.number))
	case request.Shell != nil:
		reply.Text = request.Shell.Script
		c.engine.note(fmt.Sprintf("run %d %s", c.number, reply.Text))
		if reply.Text != Hang {
			break
		}
		_, _ = io.Copy(io.Discard, stream) // the host cancels by closing its half
		if wire.Send(stream, reply) == nil {
			c.engine.note(fmt.Sprintf("cancel %d %s", c.number, reply.Text))
		}
		return
	}
	_ = wire.Send(stream, reply) // the host sees that the stream has ended
}

// report claims that the container got all that was asked for.
func (c *Container) report() *wire.Report {
	report := &wire.Report{
		NoNewPrivileges: true,
		Seccomp:         true,
		Mounts:          []wire.Mount{{Path: "/", ReadOnly: !c.Spec.Installs}},
		Limits:          wire.Limits{Memory: c.Spec.Memory, CPUs: c.Spec.CPUs, Processes: c.Spec.Pids},
	}
	for _, m := range c.Spec.Mounts {
		report.Mounts = append(report.Mounts, wire.Mount{Path: wire.Path(path.Clean(m.Target)), ReadOnly: !m.Writable})
	}
	return report
}

// peek answers as a container on this machine's own kernel would.
func (c *Container) peek(file string) string {
	for _, m := range c.Spec.Mounts {
		if m.Kind == engine.Bind && m.Target == file {
			file = m.Source
		}
	}
	content, _ := os.ReadFile(file) // one that is missing is empty
	return string(content)
}

// Kill ends the guest, as a crash would.
func (c *Container) Kill() { _ = c.guestEnd.Close() }

// Close implements engine.Container.
func (c *Container) Close() error {
	c.removal.Do(func() { c.engine.note(fmt.Sprint("remove ", c.number)) })
	return c.Conn.Close()
}

// Warnings implements engine.Container.
func (*Container) Warnings() []string { return nil }

// Stderr implements engine.Container.
func (*Container) Stderr() string { return "" }

// Isolated implements engine.Container.
func (*Container) Isolated(func(string) (bool, error)) error { return nil }

// Written implements engine.Container.
func (*Container) Written(context.Context) (int64, error) { return 0, nil }
