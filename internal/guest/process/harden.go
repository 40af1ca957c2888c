//go:build linux

package process

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest/threads"
	"github.com/paddock/paddock/internal/wire"
)

// Harden protects the guest from accidents of commands, such as `kill 1`. They run as the same user.
func Harden() error {
	// This puts /proc/1/fd, and so the stream, out of their reach.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("protect the guest's descriptors: %w", err)
	}
	// Signals are caught and dropped. Commands would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1))
	threads.Reserve()
	return nil
}

// ForbidNewPrivileges sets no_new_privs in each thread, since any of them may start a command.
func ForbidNewPrivileges() error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0); errno != 0 {
		return fmt.Errorf("forbid new privileges: %w", errno)
	}
	return nil
}

// Limit sets limits that every command inherits and none can raise. The engine is not
// asked for them: Podman drops the user's own default limits as soon as it is given any.
func Limit(h wire.Hello) error {
	return errors.Join(
		LimitProcesses(h.MaxProcesses),
		limitCPUs(h.CPUs, h.FirstCPU),
		setLimit(unix.RLIMIT_CORE, 0),
		setLimit(unix.RLIMIT_FSIZE, h.MaxFile),
	)
}

// LimitProcesses only ever lowers the limit. Zero leaves it alone.
func LimitProcesses(most uint64) error {
	if most == 0 {
		return nil
	}
	var current unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &current); err != nil {
		return err
	}
	if current.Max <= most {
		return nil
	}
	return setLimit(unix.RLIMIT_NPROC, most)
}

// setLimit sets both the soft and the hard limit.
func setLimit(resource int, value uint64) error {
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: value})
}
