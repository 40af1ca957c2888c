// Package fake is an engine for tests of the order in which things happen. Its containers run nothing, and isolate
// nothing: the boundary is tested only in real ones.
package fake

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/engine"
)

// Engine has every image, and keeps a list of what it was asked. Its methods may be called concurrently.
type Engine struct {
	// Images is nil, so a pull or a build panics.
	engine.Images
	// BeforeStart, if set, can hold a start up or fail it.
	BeforeStart func(context.Context, engine.Spec) error

	volumes    engine.Volumes
	mu         sync.Mutex
	events     []string
	containers []*Container
}

func (e *Engine) note(event string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.events = append(e.events, event)
}

// Events lists what has happened to the containers, which are numbered from 1: "start 1", "run 1 SCRIPT",
// "cancel 1 SCRIPT", "kill all 1" and "remove 1".
func (e *Engine) Events() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.events)
}

// Containers returns all that were started, the first one first.
func (e *Engine) Containers() []*Container {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.containers)
}

// Start implements engine.Engine.
func (e *Engine) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	if e.BeforeStart != nil {
		if err := e.BeforeStart(ctx, spec); err != nil {
			return nil, err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	c := newContainer(e, len(e.containers)+1, spec)
	e.containers = append(e.containers, c)
	e.events = append(e.events, fmt.Sprint("start ", c.number))
	return c, nil
}

// Info implements engine.Engine.
func (*Engine) Info() engine.Info { return engine.Info{Name: "Fake", Address: "fake", Arch: "amd64"} }

// Image implements engine.Engine.
func (*Engine) Image(_ context.Context, name string) (engine.Image, error) {
	return engine.Image{ID: "id-of-" + name, Name: name, OS: "linux", Arch: "amd64"}, nil
}

// MountOnce implements engine.Engine.
func (*Engine) MountOnce(context.Context, engine.Spec) error { return nil }

// Volumes implements engine.Engine. Only an engine from WithVolumes keeps any.
func (e *Engine) Volumes() engine.Volumes { return e.volumes }

// Sweep implements engine.Engine.
func (*Engine) Sweep(context.Context, string, func(string) bool) error { return nil }

// Check implements engine.Engine.
func (*Engine) Check(context.Context) (string, error) { return "a fake engine", nil }

// Close implements engine.Engine.
func (*Engine) Close() error { return nil }
