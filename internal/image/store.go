// Package image makes the images of sandboxes. Each is named by the hash of its inputs, and is made once,
// however many goroutines and processes ask for it.
package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/text"
)

// Store is an engine's images. Its methods may be called concurrently.
type Store struct {
	engine       engine.Engine
	env          env.Env
	guestVersion func() string
	owner        func() (*process.Owner, error)

	mu sync.Mutex
	// flights holds the pulls and builds in progress.
	flights map[string]*flight

	// taskBuilds is held while the image of an evaluation's task is made.
	taskBuilds sync.Mutex
}

// NewStore returns the store of an engine's images.
func NewStore(e env.Env, eng engine.Engine, owner func() (*process.Owner, error)) *Store {
	return &Store{engine: eng, env: e, guestVersion: sync.OnceValue(hashGuestSource), owner: owner, flights: map[string]*flight{}}
}

// Producer pulls or builds an image.
type Producer func(ctx context.Context, progress func(string)) error

// ensure returns the named image, after produce has made it if it was missing.
// The resolver's progress, which may be nil, is told the title and what the caller waits for.
// If ctx ends first, the work goes on for the next caller.
func (r resolver) ensure(ctx context.Context, name, title string, produce Producer) (engine.Image, error) {
	image, err := r.engine.Image(ctx, name)
	if !errors.Is(err, engine.ErrNoImage) {
		return image, err
	}
	key := Hash(r.engine.Info().Address, name)
	err = r.once(ctx, key, title, r.progress, func(ctx context.Context, progress func(string)) error {
		// Another process may have held the lock to make this very image.
		if _, err := r.engine.Image(ctx, name); !errors.Is(err, engine.ErrNoImage) {
			return err
		}
		return produce(ctx, progress)
	})
	if err != nil {
		return engine.Image{}, err
	}
	return r.engine.Image(ctx, name)
}

// Name names an image by all that it is made from.
func Name(kind string, inputs ...string) string {
	return engine.Repository + ":" + kind + "-" + Hash(inputs...)
}

// Hash tells any two lists apart.
func Hash(inputs ...string) string {
	sum := sha256.New()
	for _, input := range inputs {
		fmt.Fprintf(sum, "%d:%s", len(input), input)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

const (
	buildTimeout     = time.Hour
	progressInterval = 500 * time.Millisecond
)

// A flight is a pull or a build in progress, which any number of callers watch.
type flight struct {
	latest atomic.Pointer[string]
	done   chan struct{}
	err    error
}

// once runs do, unless it already runs under this key, and waits for it.
func (s *Store) once(ctx context.Context, key, title string, progress func(string), do Producer) error {
	if progress == nil {
		progress = func(string) {}
	}
	f := s.join(ctx, key, do)
	progress(title)
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	var shown *string
	for {
		select {
		case <-f.done:
			return f.err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			if line := f.latest.Load(); line != shown {
				progress("  " + text.Line(*line, 160))
				shown = line
			}
		}
	}
}

// join returns the flight with that key, and starts it if there is none.
func (s *Store) join(ctx context.Context, key string, do Producer) *flight {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.flights[key]; running != nil {
		return running
	}
	f := &flight{done: make(chan struct{})}
	s.flights[key] = f
	// A caller that gives up after a minute would otherwise never see a long build end.
	go func() {
		f.err = f.run(context.WithoutCancel(ctx), s.env, key, do)
		s.mu.Lock()
		delete(s.flights, key)
		s.mu.Unlock()
		close(f.done)
	}()
	return f
}

func (f *flight) run(ctx context.Context, e env.Env, key string, do Producer) error {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	dir, err := e.StateDir("builds")
	if err != nil {
		return err
	}
	report := func(line string) { f.latest.Store(&line) }
	lock := flock.New(filepath.Join(dir, key))
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		report("another Paddock process is at it; waiting")
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("lock %s: %w", lock.Path(), err)
		}
	}
	return do(ctx, report)
}

// List returns the images that Paddock has built, newest first, which puts an image before the one that it is built on.
func (s *Store) List(ctx context.Context) ([]engine.Image, error) {
	built, err := s.engine.List(ctx)
	slices.SortFunc(built, func(a, b engine.Image) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(b.Name, a.Name))
	})
	return built, err
}
