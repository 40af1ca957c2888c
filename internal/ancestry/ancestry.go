// Package ancestry finds the program on whose behalf this process runs, such as an MCP host.
package ancestry

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// launchers only pass a command on.
var launchers = []string{"sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh", "env", "timeout", "go", "mise", "direnv"}

// Ancestors returns the ids of this process's ancestors, nearest first, without shells and other launchers.
var Ancestors = sync.OnceValue(func() []int { return ancestors(os.Getppid(), describe) })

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
		if name = strings.TrimSuffix(strings.ToLower(name), ".exe"); !slices.Contains(launchers, strings.TrimPrefix(name, "-")) {
			pids = append(pids, pid)
		}
		seen[pid], pid = true, parent
	}
	return pids
}

// Host returns the nearest of Ancestors, or 0.
func Host() int {
	if pids := Ancestors(); len(pids) > 0 {
		return pids[0]
	}
	return 0
}

// WhileHostLives returns a context that ends once the host has. Its pipes do not always close then:
// another of its children may hold them.
func WhileHostLives(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		defer cancel()
		for host := Host(); os.Getppid() == parent; {
			if alive, err := process.PidExists(int32(host)); host != 0 && err == nil && !alive {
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
