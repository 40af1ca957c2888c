//go:build linux

package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/wire"
)

var findShell = sync.OnceValues(func() (string, error) {
	for _, name := range []string{"bash", "sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", wire.ErrNoShell
})

func (s *server) shell(ctx context.Context, r wire.Shell, out io.Writer) (wire.Reply, error) {
	shell, err := findShell()
	if err != nil {
		return wire.Reply{}, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return wire.Reply{}, err
	}
	defer stdin.Close()
	output := &capture{logs: &s.logs}
	if r.Background {
		output.openLog()
		if output.log == nil {
			return wire.Reply{}, fmt.Errorf("no room for another log in %s; remove some", wire.LogDir)
		}
	}
	var all io.Writer = output
	if r.Live {
		all = io.MultiWriter(output, wire.Framer{W: out, Kind: wire.Data})
	}
	pump, err := newPump(all)
	if err != nil {
		return wire.Reply{}, err
	}
	as := s.user()
	if os.Getenv("SHELL") == "" { // bash would look it up in the user database, which is a tenth of its start
		as.env = slices.Concat(as.env, []string{"SHELL=" + shell})
	}
	child, err := s.processes.start([]string{shell, "-c", r.Script}, as, stdin, pump.w, pump.w)
	_ = pump.w.Close()
	if err != nil {
		pump.drain()
		output.close("")
		return wire.Reply{}, err
	}
	if r.Background {
		started := fmt.Sprintf(startedInBackground, child.pid, output.log.Name())
		go func() {
			exit := s.processes.wait(context.WithoutCancel(ctx), child, r.Timeout)
			<-pump.ended // its children may go on writing to the log
			output.close(fmt.Sprintf("[exit code %d]\n", exit.Code))
		}()
		return wire.Reply{Text: started}, nil
	}
	exit := s.processes.wait(ctx, child, r.Timeout)
	pump.drain()
	output.close("")
	return wire.Reply{Text: output.String(), Exit: exit}, nil
}

const startedInBackground = "Started in the background with handle %[1]d. " +
	"Its output, and at the end its exit code, go to %[2]s. To stop it: kill -- -%[1]d"

func (s *server) exec(r wire.Exec, in io.Reader, out io.Writer) (wire.Reply, error) {
	as := s.user()
	if r.User != "" {
		var err error
		as, err = lookUp(r.User)
		if err != nil {
			return wire.Reply{}, err
		}
	}
	as.env = slices.Concat(as.env, r.Env)
	if r.Service {
		return wire.Reply{}, s.startService(r.Args, as)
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
	stdout, errOut := newPump(wire.Framer{W: out, Kind: wire.Data})
	stderr, errErr := newPump(wire.Framer{W: out, Kind: wire.Stderr})
	if err := errors.Join(errOut, errErr); err != nil {
		return wire.Reply{}, err
	}
	child, err := s.processes.start(r.Args, as, stdin, stdout.w, stderr.w)
	_ = stdin.Close()
	_ = stdout.w.Close()
	_ = stderr.w.Close()
	if err != nil {
		return wire.Reply{}, err
	}
	exit := s.processes.wait(ctx, child, r.Timeout)
	stdout.drain()
	stderr.drain()
	return wire.Reply{Exit: exit}, nil
}
