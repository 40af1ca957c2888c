//go:build linux

package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	portPause  = 20 * time.Millisecond
	readyPause = 100 * time.Millisecond
	// notFound is a shell's exit code for a program that does not exist.
	notFound = 127
)

// runForTail runs a program until it or ctx ends, and replies with the end of its output.
func (s *server) runForTail(ctx context.Context, args, env []string) (wire.Reply, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return wire.Reply{}, err
	}
	defer stdin.Close()
	var output text.TailWriter
	pump, err := newPump(&output)
	if err != nil {
		return wire.Reply{}, err
	}
	// A server that has changed its user may open /dev/stderr for its log.
	_ = pump.w.Chmod(0o666)
	as := s.user()
	as.env = slices.Concat(as.env, env)
	child, err := s.processes.start(args, as, stdin, pump.w, pump.w)
	_ = pump.w.Close()
	if err != nil {
		return wire.Reply{}, err
	}
	exit := s.processes.wait(ctx, child, 0)
	pump.drain()
	return wire.Reply{Text: output.String(), Exit: exit}, nil
}

// awaitReady asks the port first. PostgreSQL's image starts with a server that has no port, and which passes pg_isready.
func (s *server) awaitReady(ctx context.Context, r wire.Ready) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for {
		conn, err := dialLoopback(r.Port)
		if err == nil {
			_ = conn.Close()
			break
		}
		if !pause(ctx, portPause) {
			return fmt.Errorf("after %s, %w%s", r.Timeout, err, otherPorts())
		}
	}
	if r.Script == "" {
		return nil
	}
	return s.awaitScript(ctx, r)
}

func (s *server) awaitScript(ctx context.Context, r wire.Ready) error {
	args := strings.Fields(r.Script)
	if shell, err := findShell(); err == nil {
		args = []string{shell, "-c", r.Script}
	}
	failure := "has not ended"
	for {
		reply, err := s.runForTail(ctx, args, r.Env)
		said := text.Line(text.Tail(reply.Text, 300), 300)
		switch {
		case err != nil:
			return fmt.Errorf("its ready command: %w", err)
		case reply.Exit.Code == 0:
			return nil
		case reply.Exit.Code == notFound:
			return errors.New("its ready command is not in the image: " + said)
		case !reply.Exit.TimedOut:
			failure = strings.TrimSuffix(fmt.Sprintf("still exits with code %d: %s", reply.Exit.Code, said), ": ")
		}
		if !pause(ctx, readyPause) {
			return fmt.Errorf("after %s, its ready command %s", r.Timeout, failure)
		}
	}
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// otherPorts names the ports on which the container does listen, since the policy may have the wrong one.
func otherPorts() string {
	var ports []string
	for _, port := range listeningPorts(false) {
		ports = append(ports, strconv.Itoa(port))
	}
	if len(ports) == 0 {
		return ""
	}
	return ", but something does on " + strings.Join(ports, ", ")
}

// listeningPorts returns them in order. With everywhere, it leaves out those that are open at one address only.
func listeningPorts(everywhere bool) (ports []int) {
	const listening = "0A"
	for line := range strings.Lines(readSetting("/proc/net/tcp") + "\n" + readSetting("/proc/net/tcp6")) {
		// A line reads "0: ADDRESS:PORT PEER:PORT STATE ...", in hexadecimal.
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != listening {
			continue
		}
		address, digits, _ := strings.Cut(fields[1], ":")
		port, err := strconv.ParseUint(digits, 16, 16)
		if err == nil && (!everywhere || strings.Trim(address, "0") == "") {
			ports = append(ports, int(port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// unprivilegedUser returns the image's user, or if that is root the owner of its data, to whom its entry point would change.
func unprivilegedUser(r wire.Unprivileged) string {
	if as, err := lookUp(r.User); err == nil && as.credential != nil && as.credential.Uid != 0 {
		return fmt.Sprintf("%d:%d", as.credential.Uid, as.credential.Gid)
	}
	for _, dir := range append(r.Volumes, ".") {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) == nil && stat.Uid != 0 {
			return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
		}
	}
	return wire.Nobody
}
