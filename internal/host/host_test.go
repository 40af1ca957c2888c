package host_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// A testDialer stands for one cluster.
type testDialer struct {
	key  string
	dial func() (engine.Engine, error)
}

func (testDialer) Kind() string                                { return "Test" }
func (d testDialer) Key() string                               { return d.key }
func (d testDialer) Dial(engine.Engine) (engine.Engine, error) { return d.dial() }

// A closable counts how often it is closed.
type closable struct {
	fake.Engine
	closed atomic.Int32
}

func (c *closable) Close() error {
	c.closed.Add(1)
	return errors.New("stuck")
}

func TestAnEngineThatHangsHoldsUpNoOther(t *testing.T) {
	h := host.New(env.Process(), io.Discard)
	h.StandIn = &fake.Engine{}
	dialling := make(chan struct{})
	allow := make(chan struct{})
	var dials atomic.Int32
	slow := testDialer{"slow", func() (engine.Engine, error) {
		if dials.Add(1) == 1 {
			close(dialling)
		}
		<-allow
		return &fake.Engine{}, nil
	}}
	var waiting sync.WaitGroup
	for range 4 {
		waiting.Go(func() {
			if _, err := h.Engine(t.Context(), slow); err != nil {
				t.Error(err)
			}
		})
	}
	<-dialling

	Must(h.Engine(t.Context(), testDialer{"quick", func() (engine.Engine, error) { return &fake.Engine{}, nil }}))(t)
	Must(h.Owner())(t)
	aborted, abort := context.WithCancel(t.Context())
	abort()
	_, err := h.Engine(aborted, slow)
	Equal(t, errors.Is(err, context.Canceled), true)

	close(allow)
	waiting.Wait()
	Equal(t, dials.Load(), 1)
}

func TestAFailedDialIsTriedAgainAndCloseEndsTheEngine(t *testing.T) {
	var log strings.Builder
	h := host.New(env.Process().With("PADDOCK_LOG", " Debug"), &log)
	h.StandIn = &fake.Engine{}
	_, err := h.Engine(t.Context(), testDialer{"a", func() (engine.Engine, error) { return nil, errors.New("asleep") }})
	Fails(t, err, "asleep")
	awake := &closable{}
	Must(h.Engine(t.Context(), testDialer{"a", func() (engine.Engine, error) { return awake, nil }}))(t)
	h.Close()
	Equal(t, awake.closed.Load(), 1)
	Contains(t, log.String(), "error=asleep", `msg="a clean-up failed" what="close the engine" error=stuck`)
}

func TestTwoHostsShareNothing(t *testing.T) {
	first := host.New(env.Process(), io.Discard)
	second := host.New(env.Process(), io.Discard)
	owner := Must(first.Owner())(t)
	Equal(t, Must(first.Owner())(t).ID, owner.ID)
	Equal(t, Must(second.Owner())(t).ID == owner.ID, false)
	eng := &fake.Engine{}
	Equal(t, []bool{first.FirstToSweep(owner, eng), first.FirstToSweep(owner, eng), second.FirstToSweep(owner, eng)}, []bool{true, false, true})
}

func TestTheLogIsOffUnlessAskedFor(t *testing.T) {
	for level, want := range map[string]string{"": "", "verbose": "set it to debug"} {
		var log strings.Builder
		host.New(env.Process().With("PADDOCK_LOG", level), &log).LogCleanUp("tidy", errors.New("stuck"))
		Lacks(t, log.String(), "stuck")
		Contains(t, log.String(), want)
	}
}

// failingBuilds quotes the command that failed, as Docker does.
type failingBuilds struct{ fake.Engine }

func (*failingBuilds) Build(_ context.Context, build engine.Build, _ func(string)) error {
	return errors.New("the command 'env TOKEN=" + build.Args["TOKEN"] + " make' failed")
}

func TestEngineCallsAreLoggedWithoutTheirVariables(t *testing.T) {
	var log strings.Builder
	h := host.New(env.Process().With("PADDOCK_LOG", "debug"), &log)
	h.StandIn = &failingBuilds{}
	eng := Must(h.Docker(t.Context()))(t)
	Check(t, Must(eng.Start(t.Context(), engine.Spec{Dir: "/a\x1b[2J", Env: []string{"TOKEN=invented"}}))(t).Close())
	Fails(t, eng.Build(t.Context(), engine.Build{Name: "image", Args: map[string]string{"TOKEN": "invented"}}, nil), "invented")
	Contains(t, log.String(), "call=start", `call="remove container"`, "call=build about=image", "the build failed")
	Lacks(t, log.String(), "invented", "\x1b")
}
