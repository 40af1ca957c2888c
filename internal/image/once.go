package image

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/text"
)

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
