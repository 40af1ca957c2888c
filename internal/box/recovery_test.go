package box

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// A stuckEngine takes a start, and does not answer it until the test ends.
type stuckEngine struct {
	engine.Engine
	asked chan struct{}
	until <-chan struct{}
}

func (e stuckEngine) Start(context.Context, engine.Spec) (engine.Container, error) {
	close(e.asked)
	<-e.until
	return nil, errors.New("too late")
}

func TestNothingWaitsForAStuckStart(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil), withMode(policy.Staged))
	b.ok("true")
	stuck := stuckEngine{Engine: b.workspace.Engine, asked: make(chan struct{}), until: t.Context().Done()}
	Check(t, b.link.Close())
	b.background.Wait()
	b.workspace.Engine = stuck
	first := make(chan error)
	go func() {
		_, err := b.ListDir(t.Context(), "")
		first <- err
	}()
	<-stuck.asked

	aborted, abort := context.WithCancel(t.Context())
	abort()
	_, err := b.ListDir(aborted, "")
	Equal(t, errors.Is(err, context.Canceled), true)
	Check(t, b.Close())
	Fails(t, <-first, "closed")
}

func TestPassingErrorOfTheEnginePinsNothing(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	s := &staged{dir: Dir(t, nil)}
	layer := t.TempDir()
	for failures, want := range []string{workspace.OverlayKind, workspace.OverlayKind, workspace.MirrorKind} {
		var starts atomic.Int32
		s.testBox = open(t, s.dir, withMode(policy.Staged), func(c *Config) {
			c.Layer = layer
			c.adjust = func(spec *engine.Spec) {
				if int(starts.Add(1)) <= failures {
					spec.Command = []string{"/missing"}
				}
			}
		})
		Equal(t, Must(s.Workspace(t.Context()))(t).Kind, want)
		Check(t, s.Close())
	}
	Contains(t, s.told(), "uses a mirror", "missing")
	again := open(t, s.dir, withMode(policy.Staged), func(c *Config) { c.Layer = layer })
	Equal(t, Must(again.Workspace(t.Context()))(t).Kind, workspace.OverlayKind)
}

func TestLostScratchContainerIsNeverReplaced(t *testing.T) {
	t.Parallel()
	b := open(t, "/work", func(c *Config) {
		c.Scratch = &Scratch{}
		if c.Kubernetes != nil {
			c.Kubernetes.Context = "paddock-eval" // the other namespace takes no pod that runs as root
		}
	})
	b.ok("touch /work/made")
	// One call is under way when another finds the container gone.
	running := make(chan struct{})
	ended := make(chan error)
	go func() {
		started := writerFunc(func(p []byte) (int, error) {
			close(running)
			return len(p), nil
		})
		_, err := b.Exec(t.Context(), Command{Args: []string{"sh", "-c", "echo; sleep 600"}, Stdout: started})
		ended <- err
	}()
	<-running
	b.Sandbox.mu.Lock()
	b.restart("its guest died")
	b.Sandbox.mu.Unlock()
	Equal(t, errors.Is(<-ended, ErrUnavailable), true)
	for range 2 {
		_, err := b.ListDir(t.Context(), "")
		Fails(t, err, "all its files with it")
	}
}

func TestDiskLimitOfACopyHoldsPastTheLimitOnFiles(t *testing.T) {
	t.Parallel()
	b := open(t, Dir(t, nil), withMode(policy.Staged), withLimits(func(l *policy.Limits) { l.Disk = 900 << 20 }), withKind(workspace.CopyKind))
	// Hard links are quick to make, and each counts as a block: 820 MiB in all.
	b.ok(`python3 -c '
import os
for i in range(210):
    os.mkdir(f"{i}")
    open(f"{i}/0", "w").close()
    for j in range(1, 1000): os.link(f"{i}/0", f"{i}/{j}")'`)
	Equal(t, b.told(), "")
	Contains(t, b.sh("truncate -s 100M more"), "passed limits.disk")
}
