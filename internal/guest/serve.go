//go:build linux

package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/filetools"
	"github.com/paddock/paddock/internal/guest/network"
	"github.com/paddock/paddock/internal/guest/packages"
	"github.com/paddock/paddock/internal/guest/process"
	"github.com/paddock/paddock/internal/guest/testrun"
	"github.com/paddock/paddock/internal/guest/threads"
	"github.com/paddock/paddock/internal/guest/tracking"
	"github.com/paddock/paddock/internal/guest/transfer"
	"github.com/paddock/paddock/internal/wire"
)

// A server answers the host's calls, for as long as the container lives.
type server struct {
	dir       string
	session   *yamux.Session
	runner    *process.Runner
	tracker   tracking.Tracker
	fileSlots chan struct{}
}

func serve(args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	runner := process.NewRunner()
	if err := process.Harden(); err != nil {
		return err
	}
	// Through the poller, the goroutine that a read wakes runs on the same thread at once.
	if unix.SetNonblock(0, true) == nil && unix.SetNonblock(1, true) == nil {
		defer runtime.KeepAlive([]*os.File{os.Stdin, os.Stdout}) // collecting them would close the descriptors
		os.Stdin = os.NewFile(0, "stdin")
		os.Stdout = os.NewFile(1, "stdout")
	}
	out := io.Writer(os.Stdout)
	if slices.Contains(args, wire.Sealed) {
		out, err = awaitOwner()
		if err != nil {
			return err
		}
	}
	session, err := wire.Listen(struct {
		io.Reader
		io.Writer
		io.Closer
	}{os.Stdin, out, os.Stdout})
	if err != nil {
		return err
	}
	if !slices.Contains(args, wire.NoProxy) {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", wire.ProxyAddress)
		if err != nil {
			return err
		}
		go network.Relay(listener, session)
	}
	s := &server{dir: dir, session: session, runner: runner, fileSlots: make(chan struct{}, threads.FileCalls)}
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil // the host is gone, which is how every sandbox ends
		}
		go s.call(stream)
	}
}

func (s *server) call(stream net.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.Request](stream, io.Discard, io.Discard)
	if err != nil {
		return
	}
	if request.Connect != nil {
		network.Connect(*request.Connect, stream)
		return
	}
	out := &wire.LockedWriter{W: stream}
	reply, err := s.dispatch(request, stream, out)
	if err != nil {
		reply.Error = err.Error()
	}
	_ = wire.Send(out, reply) // fails only if nobody is listening
}

func (s *server) dispatch(r wire.Request, in io.Reader, out io.Writer) (wire.Reply, error) {
	switch {
	case r.Exec != nil:
		return s.runner.Exec(*r.Exec, in, out)
	case r.Unpack != nil:
		return wire.Reply{}, s.unpack(*r.Unpack, in)
	case r.Survey != nil:
		return wire.Reply{}, s.tracker.Survey(*r.Survey, out)
	case r.Measure != nil:
		return s.tracker.Measure(r.Measure.Root), nil
	case r.Update != nil:
		return wire.Reply{}, transfer.UpdateMirror(*r.Update, in)
	case r.Track != nil:
		return wire.Reply{}, s.tracker.Track(*r.Track)
	case r.Peek != nil:
		content, err := transfer.Peek(*r.Peek)
		return wire.Reply{Text: content}, err
	case r.Content != nil:
		return wire.Reply{}, filetools.SendText(s.dir, r.Content.Path, out)
	case r.Fetch != nil:
		return wire.Reply{}, transfer.Fetch(*r.Fetch, out)
	case r.Strays != nil:
		return wire.Reply{Text: s.runner.Strays(r.Strays.Kill)}, nil
	case r.Packages != nil:
		return packages.Prepare(*r.Packages)
	case r.Routes != nil:
		return wire.Reply{Text: network.Route(*r.Routes, s.session)}, nil
	case r.Unprivileged != nil:
		return wire.Reply{Text: process.UnprivilegedUser(*r.Unprivileged)}, nil
	case r.Listening != nil:
		ports, err := json.Marshal(network.ListeningPorts(true))
		return wire.Reply{Text: string(ports)}, err
	case r.Become != nil:
		return wire.Reply{}, s.runner.Become(r.Become.User)
	case r.KillAll != nil:
		process.KillAll()
		return wire.Reply{}, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	switch {
	case r.Hello != nil:
		return s.hello(*r.Hello)
	case r.Server != nil:
		return s.runner.RunForTail(ctx, r.Server.Args, r.Server.Env)
	case r.Jobs != nil:
		return wire.Reply{Jobs: s.runner.WatchJobs(ctx, r.Jobs.Watch)}, nil
	case r.Ready != nil:
		return wire.Reply{}, s.awaitReady(ctx, *r.Ready)
	case r.Shell != nil && r.Shell.Tests != nil:
		return s.runTests(ctx, *r.Shell, out)
	case r.Shell != nil:
		return s.runner.Shell(ctx, *r.Shell, nil, out)
	}
	return s.fileCall(ctx, r)
}

func (s *server) runTests(ctx context.Context, shell wire.Shell, out io.Writer) (wire.Reply, error) {
	run, err := testrun.Begin(wire.TestsDir, s.dir, wire.GuestPath, *shell.Tests)
	if err != nil {
		return wire.Reply{}, err
	}
	shell.Script = testrun.Script(shell.Script)
	reply, err := s.runner.Shell(ctx, shell, run.Env(), out)
	return reply, errors.Join(err, run.End(wire.Framer{W: out, Kind: wire.Stderr}))
}

func (s *server) unpack(r wire.Unpack, in io.Reader) error {
	err := transfer.Unpack(r, in)
	if err == nil && r.Remember {
		s.tracker.Remember(r.Root)
	}
	return err
}
