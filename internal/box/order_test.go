package box

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// These tests have a fake engine. They are about the order of start, abort, restart and close, not about the boundary.

// A rig is a sandbox on a fake engine.
type rig struct {
	*Sandbox
	t      *testing.T
	engine *fake.Engine
	log    *lockedText
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func openFake(t *testing.T, eng *fake.Engine, options ...option) *rig {
	t.Helper()
	r := &rig{t: t, engine: eng, log: &lockedText{}}
	h := host.New(env.Process().With("PADDOCK_LOG", "debug"), r.log)
	h.StandIn = eng
	t.Cleanup(h.Close)
	described := Config{Sandbox: config.Sandbox{Dir: Dir(t, Files{"a": ""}), Policy: policy.Default(), Workspace: workspace.BindKind}}
	for _, apply := range options {
		apply(&described)
	}
	r.Sandbox = Must(Open(t.Context(), h, described))(t)
	t.Cleanup(func() { Check(t, r.Close()) })
	return r
}

func (r *rig) run(ctx context.Context, script string) (string, error) {
	report, _, err := r.Shell(ctx, script, 0)
	return report, err
}

// hang returns once the guest runs a command that ends only when it is cancelled.
func (r *rig) hang(ctx context.Context) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := r.run(ctx, fake.Hang)
		ended <- err
	}()
	r.await("run 1 hang")
	return ended
}

func (r *rig) await(event string) {
	Eventually(r.t, time.Minute, event, func() bool { return slices.Contains(r.engine.Events(), event) })
}

func (r *rig) happened(want string) {
	r.t.Helper()
	Equal(r.t, strings.Join(r.engine.Events(), ", "), want)
}

func TestOrderOpenReturnsBeforeTheStartAndTheFirstCallWaits(t *testing.T) {
	t.Parallel()
	allow := make(chan struct{})
	r := openFake(t, &fake.Engine{BeforeStart: func(context.Context, engine.Spec) error {
		<-allow
		return nil
	}})
	r.happened("")
	answered := make(chan string)
	go func() {
		report, _ := r.run(t.Context(), "first")
		answered <- report
	}()
	close(allow)
	Equal(t, <-answered, "first")
	Check(t, r.Close())
	Check(t, r.Close())
	_, err := r.run(t.Context(), "late")
	Equal(t, errors.Is(err, ErrUnavailable), true)
	r.happened("start 1, run 1 first, remove 1")
}

func TestOrderAbortKeepsTheContainer(t *testing.T) {
	t.Parallel()
	r := openFake(t, &fake.Engine{})
	ctx, abort := context.WithCancel(t.Context())
	ended := r.hang(ctx)
	abort()
	Equal(t, errors.Is(<-ended, context.Canceled), true)
	r.await("cancel 1 hang")
	Equal(t, Must(r.run(t.Context(), "next"))(t), "next")
	r.happened("start 1, run 1 hang, cancel 1 hang, run 1 next")
}

func TestOrderALostContainerIsRemovedBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	r := openFake(t, &fake.Engine{})
	ended := r.hang(t.Context())
	r.engine.Containers()[0].Kill()
	Fails(t, <-ended, "died during this call", "was restarted, because its guest died")
	Equal(t, Must(r.run(t.Context(), "next"))(t), "next")
	r.happened("start 1, run 1 hang, remove 1, start 2, run 2 next")
	Contains(t, r.log.String(), `msg="restarting a sandbox"`, `reason="its guest died"`, `call="remove container"`)
}

func TestOrderANewSecretRestartsBeforeTheCall(t *testing.T) {
	t.Parallel()
	r := openFake(t, &fake.Engine{})
	Must(r.run(t.Context(), "first"))(t)
	Put(t, r.config.Dir, Files{".env": canary})
	Contains(t, Must(r.run(t.Context(), "next"))(t), "restarted, because the hidden file .env")
	r.happened("start 1, run 1 first, remove 1, start 2, run 2 next")
}

func TestOrderCloseEndsACallThatRuns(t *testing.T) {
	t.Parallel()
	r := openFake(t, &fake.Engine{})
	ended := r.hang(t.Context())
	Check(t, r.Close())
	Fails(t, <-ended, "")
	r.happened("start 1, run 1 hang, remove 1")
}

func TestOrderAContainerThatComesAfterCloseIsRemoved(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	allow := make(chan struct{})
	r := openFake(t, &fake.Engine{BeforeStart: func(context.Context, engine.Spec) error {
		close(asked)
		<-allow
		return nil
	}})
	<-asked
	Check(t, r.Close())
	close(allow)
	r.await("remove 1")
	r.happened("start 1, remove 1")
}

func TestOrderAFailedStartIsTriedAgainByTheNextCall(t *testing.T) {
	t.Parallel()
	failures := 2
	r := openFake(t, &fake.Engine{BeforeStart: func(context.Context, engine.Spec) error {
		if failures--; failures >= 0 {
			return errors.New("out of order")
		}
		return nil
	}})
	_, err := r.run(t.Context(), "first")
	Fails(t, err, "out of order")
	Equal(t, errors.Is(err, ErrUnavailable), true)
	Must(r.run(t.Context(), "next"))(t)
	r.happened("start 1, run 1 next")
}

func TestOrderStagedProcessesEndBeforeTheirContainer(t *testing.T) {
	t.Parallel()
	refuseOverlays := func(_ context.Context, spec engine.Spec) error {
		if slices.ContainsFunc(spec.Mounts, func(m engine.Mount) bool { return m.Kind == engine.Overlay }) {
			return errors.New("no overlays here")
		}
		return nil
	}
	r := openFake(t, &fake.Engine{BeforeStart: refuseOverlays}, withMode(policy.Staged), func(c *Config) { c.Layer = t.TempDir() })
	Must(r.run(t.Context(), "first"))(t)
	Equal(t, Must(r.Workspace(t.Context()))(t).Kind, workspace.CopyKind)
	Check(t, r.Close())
	r.happened("start 1, run 1 first, kill all 1, remove 1")
	Contains(t, r.log.String(), "asked=bind chosen=overlay", "asked=bind chosen=copy", "did not mount an overlay: no overlays here")
}

// Whatever the callers do at once, there is one container at a time, and none is left.
func TestOrderHoldsUnderConcurrentUse(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		mode := []policy.Mode{policy.ReadOnly, policy.Staged, policy.ReadWrite}[seed%3]
		r := openFake(t, &fake.Engine{}, withMode(mode))
		var callers sync.WaitGroup
		for caller := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, caller))
			callers.Go(func() {
				for range 6 {
					r.act(random)
				}
			})
		}
		callers.Wait()
		Check(t, r.Close())
		var got, want []string
		for _, event := range r.engine.Events() {
			if strings.HasPrefix(event, "start") || strings.HasPrefix(event, "remove") {
				got = append(got, event)
			}
		}
		for i := range r.engine.Containers() {
			want = append(want, fmt.Sprint("start ", i+1), fmt.Sprint("remove ", i+1))
		}
		Equal(t, got, want)
	}
}

// act does one thing at random. Any call may fail, but none may get another's answer.
func (r *rig) act(random *rand.Rand) {
	switch roll := random.IntN(40); {
	case roll == 0:
		_ = r.Close()
	case roll < 8:
		if all := r.engine.Containers(); len(all) > 0 {
			all[len(all)-1].Kill()
		}
	case roll < 18:
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Duration(random.IntN(3000))*time.Microsecond)
		defer cancel()
		_, _ = r.run(ctx, fake.Hang)
	default:
		script := fmt.Sprint("script-", random.Uint32())
		if report, err := r.run(r.t.Context(), script); err == nil && !strings.HasPrefix(report, script) {
			r.t.Errorf("%s was answered with %q", script, report)
		}
	}
}
