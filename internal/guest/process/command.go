//go:build linux

package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// FindShell returns the path of bash, or else of sh.
var FindShell = sync.OnceValues(func() (string, error) {
	for _, name := range []string{"bash", "sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", wire.ErrNoShell
})

// Shell runs a script, and replies with the head and tail of its output. With Live, all of that goes to out too.
// Env holds further variables.
func (r *Runner) Shell(ctx context.Context, request wire.Shell, env []string, out io.Writer) (wire.Reply, error) {
	shell, err := FindShell()
	if err != nil {
		return wire.Reply{}, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return wire.Reply{}, err
	}
	defer stdin.Close()
	output := newCapture(&r.logs, request.Room)
	if request.Background {
		output.openLog()
		if output.log == nil {
			return wire.Reply{}, fmt.Errorf("no room for another log in %s; remove some", wire.LogDir)
		}
	}
	screen := &text.Screen{To: output}
	var all io.Writer = screen
	if request.Background {
		all = output // its log is read while it runs, so nothing may be held back
	}
	if request.Live {
		all = io.MultiWriter(all, wire.Framer{W: out, Kind: wire.Data})
	}
	pipe, err := newOutputPipe(all)
	if err != nil {
		return wire.Reply{}, err
	}
	as := r.User()
	as.env = slices.Concat(as.env, request.Env, env)
	if os.Getenv("SHELL") == "" { // bash would look it up in the user database, which is a tenth of its start
		as.env = slices.Concat(as.env, []string{"SHELL=" + shell})
	}
	child, err := r.processes.start([]string{shell, "-c", request.Script}, as, stdin, pipe.w, pipe.w)
	_ = pipe.w.Close()
	if err != nil {
		pipe.drain()
		output.close("")
		return wire.Reply{}, err
	}
	if request.Background {
		started := fmt.Sprintf(startedInBackground, child.pid, output.log.Name())
		go func() {
			exit := r.processes.wait(context.WithoutCancel(ctx), child, request.Timeout)
			<-pipe.ended // its children may go on writing to the log
			output.close(fmt.Sprintf("[exit code %d]\n", exit.Code))
		}()
		return wire.Reply{Text: started}, nil
	}
	exit := r.processes.wait(ctx, child, request.Timeout)
	pipe.drain()
	_ = screen.Flush() // a capture takes everything
	defer output.close("")
	return wire.Reply{Text: output.String(), Exit: exit}, nil
}

const startedInBackground = "Started in the background with handle %[1]d. " +
	"Its output, and at the end its exit code, go to %[2]s. To stop it: kill -- -%[1]d"

// Exec runs a program with no shell. Its input comes in frames from in, and its outputs go in frames to out.
func (r *Runner) Exec(request wire.Exec, in io.Reader, out io.Writer) (wire.Reply, error) {
	as := r.User()
	if request.User != "" {
		var err error
		as, err = LookUp(request.User)
		if err != nil {
			return wire.Reply{}, err
		}
	}
	as.env = slices.Concat(as.env, request.Env)
	if request.Service {
		return wire.Reply{}, r.startService(request.Args, as)
	}
	if request.Terminal != nil {
		return r.onTerminal(request, as, in, out)
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return wire.Reply{}, err
	}
	defer feed.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_ = wire.ReceiveInput(feed, in)
		_ = feed.Close()
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	stdout, errOut := newOutputPipe(wire.Framer{W: out, Kind: wire.Data})
	stderr, errErr := newOutputPipe(wire.Framer{W: out, Kind: wire.Stderr})
	if err := errors.Join(errOut, errErr); err != nil {
		return wire.Reply{}, err
	}
	child, err := r.processes.start(request.Args, as, stdin, stdout.w, stderr.w)
	_ = stdin.Close()
	_ = stdout.w.Close()
	_ = stderr.w.Close()
	if err != nil {
		return wire.Reply{}, err
	}
	exit := r.processes.wait(ctx, child, request.Timeout)
	stdout.drain()
	stderr.drain()
	return wire.Reply{Exit: exit}, nil
}
