package caches

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/image"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// A project has two caches, and counts the runs that warm them.
type project struct {
	t        *testing.T
	platform platform.Platform
	onEngine *fake.Volumes
	store    *volumes.Store
	verify   string
	// failure is what each run returns.
	failure error
	runs    int
}

func newProject(t *testing.T) *project {
	eng, onEngine := fake.WithVolumes()
	return &project{
		t:        t,
		platform: platform.Platform{Engine: eng, Owner: &process.Owner{ID: "owner"}},
		onEngine: onEngine,
		store:    Must(volumes.Open(env.Process().With("PADDOCK_STATE_DIR", t.TempDir()), eng))(t),
	}
}

// session warms the caches as a sandbox does, and returns the mounts of its container.
func (p *project) session() ([]engine.Mount, error) {
	caches := []image.Cache{{Source: "/a", Target: "/a"}, {Source: "/b", Target: "/b"}}
	set := &Set{Caches: caches, Layers: platform.Volumes{Platform: p.platform}}
	defer func() { Check(p.t, set.Close(p.t.Context())) }()
	run := func(context.Context, []engine.Mount) (bool, error) {
		p.runs++
		return false, p.failure
	}
	warmer := Warmer{Dir: "/project", Verify: p.verify, Caches: caches, Run: run}
	if err := set.Warm(p.t.Context(), p.store, warmer, func(string) {}); err != nil {
		return nil, err
	}
	return set.Mounts(p.t.Context(), platform.RootOptions, "")
}

func TestCachesAreWarmedAgainOnlyIfTheyWouldDiffer(t *testing.T) {
	p := newProject(t)
	runsAfterASession := func() int {
		Must(p.session())(t)
		return p.runs
	}
	Equal(t, runsAfterASession(), 1)
	Equal(t, runsAfterASession(), 1)
	for name := range p.onEngine.ByName {
		delete(p.onEngine.ByName, name)
		break
	}
	Equal(t, runsAfterASession(), 2)
	p.verify = "make check"
	Equal(t, runsAfterASession(), 3)
	p.platform.Image.ID = "rebuilt"
	Equal(t, runsAfterASession(), 4)
}

func TestAFailedWarmingLeavesNoHalfCache(t *testing.T) {
	p := newProject(t)
	p.failure = errors.New("interrupted")
	_, err := p.session()
	Fails(t, err, "warm image.caches", "interrupted")
	Equal(t, len(p.onEngine.ByName), 0)

	p.failure = nil
	Must(p.session())(t)
	Equal(t, p.runs, 2)
}

func TestASessionWritesOnlyToLayersThatGoWithIt(t *testing.T) {
	p := newProject(t)
	mounts := Must(p.session())(t)
	Equal(t, len(p.onEngine.ByName), 2)
	writable := slices.DeleteFunc(mounts, func(m engine.Mount) bool { return !m.Writable })
	Equal(t, len(writable), 2)
	for _, mount := range writable {
		Equal(t, mount.Kind, engine.Overlay)
		Contains(t, mount.Source, "lowerdir=/volumes/paddock-cache-")
		Lacks(t, mount.Source, "upperdir=/volumes/paddock-cache-")
	}
}
