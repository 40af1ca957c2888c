package probe

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestWhenAResultIsRemembered(t *testing.T) {
	unchanged := func(*Prober) {}
	for name, c := range map[string]struct {
		found   Result
		failure error
		// between is done after the first question.
		between func(*Prober)
		probes  int
	}{
		"a finding":           {Result{Options: "index=off"}, nil, unchanged, 1},
		"a recent refusal":    {Result{Objection: "no", Expires: time.Now().Add(refusalLife)}, nil, unchanged, 1},
		"an old refusal":      {Result{Objection: "no", Expires: time.Now().Add(-time.Second)}, nil, unchanged, 2},
		"a failure":           {Result{}, errors.New("the engine went away"), unchanged, 2},
		"asked to look again": {Result{}, nil, func(p *Prober) { p.Again = true }, 2},
		"another label":       {Result{}, nil, func(p *Prober) { p.SELinuxLabel = "disable" }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			p := Prober{
				Platform: platform.Platform{Engine: &fake.Engine{}},
				Host:     host.New(env.Process().With("PADDOCK_STATE_DIR", t.TempDir()), io.Discard),
			}
			probes := 0
			probe := func(context.Context) (Result, error) {
				probes++
				return c.found, c.failure
			}
			for range 2 {
				found, err := p.remembered(t.Context(), "bind", probe)
				Equal(t, errors.Is(err, c.failure), true)
				Equal(t, found.Options+found.Objection, c.found.Options+c.found.Objection)
				c.between(&p)
			}
			Equal(t, probes, c.probes)
		})
	}
}
