//go:build linux

package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/guest/network"
	"github.com/paddock/paddock/internal/guest/process"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	portPause  = 20 * time.Millisecond
	readyPause = 100 * time.Millisecond
	// notFound is a shell's exit code for a program that does not exist.
	notFound = 127
)

// awaitReady waits for a service's port, and only then for its ready command.
// PostgreSQL's image first runs a server with no port, for which pg_isready already succeeds.
func (s *server) awaitReady(ctx context.Context, r wire.Ready) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var openSince time.Time
	for {
		// This comes first, since the temporary server may end just after it has taken the connection.
		isDoubtful := mayBeTemporary(r.Port)
		conn, err := network.DialLoopback(r.Port)
		if err == nil {
			_ = conn.Close()
			openSince = cmp.Or(openSince, time.Now())
			if !isDoubtful || time.Since(openSince) > min(temporaryServer, r.Timeout/2) {
				break
			}
			err = errors.New("its server listens on loopback only")
		} else {
			openSince = time.Time{}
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

// temporaryServer is how long a server that an image's start-up script runs for its own use is expected to last.
const temporaryServer = 30 * time.Second

// mayBeTemporary reports whether a port is open on loopback at most, while the service's program is still a shell.
// MongoDB's image makes its users on such a server, and then ends it and starts the real one.
func mayBeTemporary(port int) bool {
	if slices.Contains(network.ListeningPorts(true), port) {
		return false
	}
	// The service's program is the oldest process but for the guest.
	oldest := math.MaxInt
	entries, _ := os.ReadDir("/proc") // without it, the port counts
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid > 1 {
			oldest = min(oldest, pid)
		}
	}
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", oldest))
	program, _, _ := strings.Cut(string(commandLine), "\x00")
	return slices.Contains([]string{"sh", "bash", "dash", "ash"}, path.Base(program))
}

func (s *server) awaitScript(ctx context.Context, r wire.Ready) error {
	args := strings.Fields(r.Script)
	if shell, err := process.FindShell(); err == nil {
		args = []string{shell, "-c", r.Script}
	}
	failure := "has not ended"
	for {
		reply, err := s.runner.RunForTail(ctx, args, r.Env)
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

// pause waits, and returns false if ctx ends first.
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
	for _, port := range network.ListeningPorts(false) {
		ports = append(ports, strconv.Itoa(port))
	}
	if len(ports) == 0 {
		return ""
	}
	return ", but something does on " + strings.Join(ports, ", ")
}
