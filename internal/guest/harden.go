//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

const (
	maxProcs = 4
	// spareThreads covers every goroutine that can sit in a system call at one time.
	spareThreads = maxProcs + fileCalls*(maxProcs+1) + 6
)

// processors is what the guest may use. Except in a search it takes one:
// waking another thread costs more than a call's own work.
var (
	processors = min(runtime.GOMAXPROCS(0), maxProcs)
	searches   struct {
		sync.Mutex
		running int
	}
)

// widen lets the guest use all its processors until the returned function is called.
func widen() (narrow func()) {
	count := func(change int) {
		searches.Lock()
		defer searches.Unlock()
		searches.running += change
		if searches.running > 0 {
			runtime.GOMAXPROCS(processors)
		} else {
			runtime.GOMAXPROCS(1)
		}
	}
	count(1)
	return func() { count(-1) }
}

// harden lets the guest outlive what commands, which run as the same user, do by accident.
func harden() error {
	// This puts /proc/1/fd, and so the stream, out of their reach.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("protect the guest's descriptors: %w", err)
	}
	// Signals are caught and dropped. Commands would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1))

	// At the pids limit Go cannot start a thread, and dies. It keeps idle ones for good.
	runtime.GOMAXPROCS(1)
	var all sync.WaitGroup
	all.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			all.Done()
			all.Wait()
		}()
	}
	all.Wait()
	return nil
}

// forbidNewPrivileges does so for good, in each thread, since any of them may start a command.
func forbidNewPrivileges() error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0); errno != 0 {
		return fmt.Errorf("forbid new privileges: %w", errno)
	}
	return nil
}

// limit sets limits that every command inherits and none can raise. The engine is not
// asked for them: Podman drops the user's own default limits as soon as it is given any.
func limit(h wire.Hello) error {
	return errors.Join(
		limitProcesses(h.MaxProcesses),
		limitCPUs(h.CPUs, h.FirstCPU),
		setLimit(unix.RLIMIT_CORE, 0),
		setLimit(unix.RLIMIT_FSIZE, h.MaxFile),
	)
}

// limitProcesses only ever lowers the limit. Zero leaves it alone.
func limitProcesses(most uint64) error {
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
