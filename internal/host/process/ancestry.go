package process

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// launchers only pass a command on.
var launchers = []string{
	"sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh",
	"env", "timeout", "go", "mise", "direnv",
}

// Ancestors holds the ids of this process's ancestors, nearest first, without shells and other launchers.
type Ancestors []int

// FindAncestors asks the system for them.
func FindAncestors() Ancestors { return ancestors(os.Getppid(), describe) }

func describe(pid int) (name string, parent int, _ error) {
	p := &process.Process{Pid: int32(pid)}
	name, errName := p.Name()
	id, errParent := p.Ppid()
	return name, int(id), errors.Join(errName, errParent)
}

func ancestors(pid int, describe func(int) (string, int, error)) (pids []int) {
	// Windows keeps a dead parent's id, which a descendant may then get.
	for seen := map[int]bool{}; pid > 1 && !seen[pid]; {
		name, parent, err := describe(pid)
		if err != nil {
			break
		}
		name = strings.TrimSuffix(strings.ToLower(name), ".exe")
		if !slices.Contains(launchers, strings.TrimPrefix(name, "-")) {
			pids = append(pids, pid)
		}
		seen[pid] = true
		pid = parent
	}
	return pids
}

// Caller returns the nearest, which is the program that uses Paddock, or 0.
func (a Ancestors) Caller() int {
	if len(a) > 0 {
		return a[0]
	}
	return 0
}

// WhileCallerLives returns a context that ends once the caller has. Its pipes do not always close then:
// another of its children may hold them.
func WhileCallerLives(ctx context.Context, ancestors func() Ancestors) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		defer cancel()
		caller := ancestors().Caller()
		for os.Getppid() == parent {
			if alive, err := process.PidExists(int32(caller)); caller != 0 && err == nil && !alive {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
	}()
	return ctx, cancel
}
