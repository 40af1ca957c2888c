//go:build linux

package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// processes starts, reaps and kills every process of the container. It alone calls wait4:
// beside os/exec, exit statuses would get lost.
type processes struct {
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
	lastTag uint64
	// serviceTag is the tag of the last process that is meant to stay.
	serviceTag uint64
	// Both are nil where the runtime has no such file, as under gVisor.
	oomScore, oomEvents *os.File
}

// A process is a command that was started. Its tag is a number by which all its descendants can be found: it is their
// hard RLIMIT_LOCKS, which Linux does not enforce, and which survives setsid and a cleared environment.
type process struct {
	pid      int
	tag      uint64
	oomKills int
	status   chan syscall.WaitStatus
}

const firstTag = 1 << 30

func newProcesses() *processes {
	p := &processes{waiting: map[int]chan syscall.WaitStatus{}, lastTag: firstTag, serviceTag: firstTag}
	p.oomScore, _ = os.OpenFile("/proc/self/oom_score_adj", os.O_WRONLY, 0)
	p.oomEvents, _ = os.Open("/sys/fs/cgroup/memory.events")
	if p.oomEvents == nil {
		p.oomEvents, _ = os.Open("/sys/fs/cgroup/memory/memory.oom_control")
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go func() {
		for range children {
			p.reap()
		}
	}()
	return p
}

func (p *processes) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return
		}
		if waiter, ok := p.waiting[pid]; ok {
			waiter <- status
			delete(p.waiting, pid)
		}
	}
}

// start runs a program in a session of its own, so that "kill 0" stays among its relatives.
func (p *processes) start(args []string, as Account, stdin, stdout, stderr *os.File) (*process, error) {
	return p.startWith(args, as, false, stdin, stdout, stderr)
}

// startWith is start. With onTerminal, the input becomes the session's terminal, so that Ctrl-C and job control work.
func (p *processes) startWith(args []string, as Account, onTerminal bool, stdin, stdout, stderr *os.File) (*process, error) {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return nil, fmt.Errorf("cannot run %q in the sandbox: %w", args[0], errors.Unwrap(err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The child inherits the tag and the score, so it has both before it can fork.
	// A hard limit can only fall, so tags count down.
	p.lastTag--
	_ = setLimit(unix.RLIMIT_LOCKS, p.lastTag)
	child := &process{tag: p.lastTag, oomKills: p.oomKills(), status: make(chan syscall.WaitStatus, 1)}
	_, _ = p.oomScore.WriteString("1000")
	child.pid, err = syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env:   as.environment(),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: onTerminal, Credential: as.Credential},
	})
	_, _ = p.oomScore.WriteString("0")
	switch {
	case errors.Is(err, syscall.EAGAIN):
		// With no process to spare, no command could free one.
		_ = syscall.Kill(-1, syscall.SIGKILL)
		return nil, errors.New("the sandbox was at its process limit, so all its processes were ended; run the command again")
	case errors.Is(err, syscall.E2BIG):
		return nil, errors.New("the command is over the limit of 128 KiB; split it")
	case err != nil:
		return nil, fmt.Errorf("cannot run %q in the sandbox: %w", args[0], err)
	}
	p.waiting[child.pid] = child.status
	return child, nil
}

// wait returns when the command exits. At the timeout, or when ctx ends, it ends the command's whole tree.
func (p *processes) wait(ctx context.Context, child *process, timeout time.Duration) (exit wire.Exit) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var status syscall.WaitStatus
	select {
	case status = <-child.status:
	case <-ctx.Done():
		p.kill(func(tag uint64) bool { return tag == child.tag })
		_ = syscall.Kill(-child.pid, syscall.SIGKILL)
		status = <-child.status
		exit.TimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	}
	exit.Code = status.ExitStatus()
	if status.Signaled() {
		exit.Code = 128 + int(status.Signal())
		exit.Signal = unix.SignalName(status.Signal())
	}
	exit.OutOfMemory = p.oomKills() > child.oomKills
	return exit
}

// kill stops the processes whose tags match before it kills them: one that died would make room for another to fork.
func (p *processes) kill(match func(tag uint64) bool) {
	p.mu.Lock() // nothing is reaped meanwhile, so no pid is reused
	defer p.mu.Unlock()
	stopped := map[int]bool{}
	for found := true; found; {
		found = false
		for pid, tag := range tagged() {
			if !stopped[pid] && match(tag) {
				_ = syscall.Kill(pid, syscall.SIGSTOP)
				stopped[pid] = true
				found = true
			}
		}
	}
	for pid := range stopped {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

var lockLimit = regexp.MustCompile(`Max file locks +\d+ +(\d+)`)

// tagged returns the tag of every process but the guest.
func tagged() map[int]uint64 {
	tags := map[int]uint64{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		var limit unix.Rlimit
		if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
			tags[pid] = limit.Max
			continue
		}
		// The limits of another user's process can only be read as text.
		limits, _ := os.ReadFile("/proc/" + entry.Name() + "/limits")
		if match := lockLimit.FindSubmatch(limits); match != nil {
			tags[pid], _ = strconv.ParseUint(string(match[1]), 10, 64)
		}
	}
	return tags
}

func (p *processes) strays(kill bool) (list string) {
	p.mu.Lock()
	last := p.serviceTag
	p.mu.Unlock()
	for pid, tag := range tagged() {
		if command := commandOf(pid); command != "" && tag < last {
			list += text.Line(command, 200) + "\n"
		}
	}
	if kill {
		p.kill(func(tag uint64) bool { return tag < last })
	}
	return list
}

// commandOf returns a process's command line, or "" if it has ended. While it changes programs it has only a name.
func commandOf(pid int) string {
	if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(command) > 0 {
		return strings.ReplaceAll(string(command), "\x00", " ")
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if bytes.Contains(status, []byte("\nState:\tZ")) || bytes.Contains(status, []byte("\nState:\tX")) {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(string(status), "Name:\t"), "\n")
	return name
}

// KillAll returns once every other process is gone, or after a second if one is stuck in the kernel.
func KillAll() {
	deadline := time.Now().Add(time.Second)
	for syscall.Kill(-1, syscall.SIGKILL) == nil && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// oomKills returns how many processes of the container the kernel has killed for memory.
func (p *processes) oomKills() int {
	var buffer [512]byte
	n, _ := p.oomEvents.ReadAt(buffer[:], 0)
	_, rest, _ := bytes.Cut(buffer[:n], []byte("\noom_kill "))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	count, _ := strconv.Atoi(string(number))
	return count
}
