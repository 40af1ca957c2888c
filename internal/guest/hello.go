//go:build linux

package guest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/git"
	"github.com/paddock/paddock/internal/guest/inspect"
	"github.com/paddock/paddock/internal/guest/install"
	"github.com/paddock/paddock/internal/guest/process"
	"github.com/paddock/paddock/internal/wire"
)

// hello answers the host's first call: it prepares the container for commands, and reports what that really got.
func (s *server) hello(h wire.Hello) (reply wire.Reply, err error) {
	errPrepare := s.prepare(h)
	if h.Inspect != nil {
		reply.Report, err = inspect.Report(*h.Inspect)
	}
	return reply, errors.Join(errPrepare, err)
}

func (s *server) prepare(h wire.Hello) error {
	if h.Helper {
		return nil
	}
	s.tracker.Caches = h.Caches
	errLimit := process.Limit(h)
	if h.Scratch {
		return errors.Join(errLimit, s.prepareScratch(h.User))
	}
	if h.Project != "" {
		errLimit = errors.Join(errLimit, os.Symlink(h.Project, wire.ProjectLink))
	}
	return errors.Join(errLimit, prepareUser(h.Git), unix.Access(".", unix.R_OK|unix.X_OK))
}

func (s *server) prepareScratch(name string) (err error) {
	// An engine that sets up no network leaves the file empty.
	if hosts, _ := os.ReadFile("/etc/hosts"); len(hosts) == 0 {
		err = os.WriteFile("/etc/hosts", []byte(wire.Hosts), 0o644)
	}
	return errors.Join(err, s.runner.Become(name))
}

// prepareUser sets up the home directory and the variables of all later commands.
func prepareUser(settings wire.GitSettings) error {
	if err := errors.Join(install.CopyHomeTemplate(), install.ApplyProfile()); err != nil {
		return err
	}
	return git.Configure(settings)
}
