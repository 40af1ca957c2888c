//go:build linux

package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

// fileCalls bounds the file tools that run at once, and so the threads that they block.
const fileCalls = 2

// A server answers the host's calls, for as long as the container lives.
type server struct {
	dir     string
	session *yamux.Session
	// chosenUser is nil until a Hello names one.
	chosenUser atomic.Pointer[account]
	processes  *processes
	logs       logs
	copies     copies
	fileSlots  chan struct{}
}

// Run runs the guest: "serve" or "witness" as PID 1, "install UID GID USER CACHE...", "clear DIR KEPT..." and
// "environment FILE" while its image is built, and as commands in a sandbox "copy FROM TO", "probe VERB A B",
// "lfs VERB...", "tool", "seek", "which PROGRAM", and the verbs of transfer.
// A helper that shares a sandbox's network runs "addresses LIST".
func Run(args []string) error {
	switch {
	case len(args) >= 4 && args[0] == "install":
		return install(args[1], args[2], args[3], args[4:])
	case len(args) == 1 && args[0] == "setup" && os.Getpid() == 1:
		return runSetup()
	case len(args) == 1 && args[0] == "roots":
		return refreshRoots()
	case len(args) == 2 && args[0] == "environment":
		return os.WriteFile(args[1], []byte(strings.Join(os.Environ(), "\x00")), 0o600)
	case len(args) >= 2 && args[0] == "clear":
		return clearDir(args[1], args[2:])
	case len(args) == 3 && args[0] == "copy":
		return os.CopyFS(args[2], os.DirFS(args[1]))
	case len(args) == 4 && args[0] == "probe":
		return probe(args[1], args[2], args[3])
	case len(args) >= 2 && args[0] == "lfs":
		return runLFS(args[1], os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "tool":
		return runTool(os.Stdin, os.Stdout)
	case len(args) >= 2 && slices.Contains([]string{"pack", "sample", "unpack", "fresh", "empty", "ensure"}, args[0]):
		return transfer(args[0], args[1:])
	case len(args) == 2 && args[0] == "which":
		_, err := exec.LookPath(args[1])
		return err
	case len(args) == 1 && args[0] == "seek":
		return seek(os.Stdin, os.Stdout)
	case len(args) >= 2 && args[0] == "addresses":
		return addAddresses(args[1])
	case len(args) >= 1 && args[0] == "witness":
		return witness()
	case len(args) >= 1 && args[0] == "serve" && os.Getpid() == 1:
		if slices.Contains(args, wire.NoNewPrivileges) {
			if err := forbidNewPrivileges(); err != nil {
				return err
			}
		}
		return serve(args)
	}
	return errors.New("this program only runs as PID 1 of a Paddock sandbox")
}

func serve(args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	// This opens files in /proc/self, which harden makes inaccessible.
	processes := newProcesses()
	if err := harden(); err != nil {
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
		go relay(listener, session)
	}
	s := &server{dir: dir, session: session, processes: processes, fileSlots: make(chan struct{}, fileCalls)}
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
		connect(*request.Connect, stream)
		return
	}
	out := &lockedWriter{w: stream}
	reply, err := s.dispatch(request, stream, out)
	if err != nil {
		reply.Error = err.Error()
	}
	_ = wire.Send(out, reply) // fails only if nobody is listening
}

func (s *server) dispatch(r wire.Request, in io.Reader, out io.Writer) (wire.Reply, error) {
	switch {
	case r.Exec != nil:
		return s.exec(*r.Exec, in, out)
	case r.Unpack != nil:
		return wire.Reply{}, s.copies.unpack(*r.Unpack, in)
	case r.Survey != nil:
		return wire.Reply{}, s.copies.survey(*r.Survey, out)
	case r.Measure != nil:
		return s.copies.measure(r.Measure.Root), nil
	case r.Update != nil:
		return wire.Reply{}, receive(in, r.Update.Gzip, func(archive io.Reader) error { return updateMirror(*r.Update, archive) })
	case r.Track != nil:
		return wire.Reply{}, s.copies.track(*r.Track)
	case r.Peek != nil:
		content, err := peek(*r.Peek)
		return wire.Reply{Text: content}, err
	case r.Content != nil:
		return wire.Reply{}, sendText(r.Content.Path, out)
	case r.Fetch != nil:
		return wire.Reply{}, fetch(*r.Fetch, out)
	case r.Strays != nil:
		return wire.Reply{Text: s.processes.strays(r.Strays.Kill)}, nil
	case r.Routes != nil:
		return wire.Reply{Text: route(*r.Routes, s.session)}, nil
	case r.Unprivileged != nil:
		return wire.Reply{Text: unprivilegedUser(*r.Unprivileged)}, nil
	case r.Listening != nil:
		ports, err := json.Marshal(listeningPorts(true))
		return wire.Reply{Text: string(ports)}, err
	case r.Become != nil:
		return wire.Reply{}, s.become(r.Become.User)
	case r.KillAll != nil:
		killAll()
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
		return s.runForTail(ctx, r.Server.Args, r.Server.Env)
	case r.Ready != nil:
		return wire.Reply{}, s.awaitReady(ctx, *r.Ready)
	case r.Shell != nil:
		return s.shell(ctx, *r.Shell, out)
	}
	return s.fileCall(ctx, r)
}

func (s *server) hello(h wire.Hello) (reply wire.Reply, err error) {
	errPrepare := s.prepare(h)
	if h.Inspect != nil {
		reply.Report, err = inspect(*h.Inspect)
	}
	return reply, errors.Join(errPrepare, err)
}

func (s *server) prepare(h wire.Hello) error {
	if h.Helper {
		return nil
	}
	s.copies.caches = h.Caches
	errLimit := limit(h)
	if h.Scratch {
		return errors.Join(errLimit, s.prepareScratch(h.User))
	}
	return errors.Join(errLimit, prepareUser(h.Git), unix.Access(".", unix.R_OK|unix.X_OK))
}

// fileCall runs a file tool once a slot is free, for a bounded time.
func (s *server) fileCall(ctx context.Context, r wire.Request) (wire.Reply, error) {
	s.fileSlots <- struct{}{}
	defer func() { <-s.fileSlots }()
	ctx, stop := context.WithTimeoutCause(ctx, wire.FileTimeout, errors.New("gave up after a minute; ask for less"))
	defer stop()
	if s.user().credential != nil {
		return s.toolAsUser(ctx, r)
	}
	text, err := s.fileTool(ctx, r)
	return wire.Reply{Text: text}, err
}

func (s *server) fileTool(ctx context.Context, r wire.Request) (string, error) {
	switch {
	case r.Read != nil:
		return readFile(ctx, *r.Read)
	case r.List != nil:
		return listDir(r.List.Path)
	case r.Find != nil:
		return findFiles(ctx, s.dir, *r.Find)
	case r.Grep != nil:
		return grep(ctx, s.dir, *r.Grep)
	case r.Page != nil:
		return fetchPage(ctx, r.Page.URL)
	case r.Write != nil:
		return writeFile(*r.Write)
	case r.Edit != nil:
		return editFile(*r.Edit)
	}
	return "", errors.New("unknown request")
}

// lockedWriter keeps the frames of a command's two outputs whole.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
