package imagecache

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/dirs"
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

var flights sync.Map // key → *flight

// once runs do, unless it already runs under this key, and waits for it.
func once(ctx context.Context, key, title string, progress func(string), do Producer) error {
	if progress == nil {
		progress = func(string) {}
	}
	stored, running := flights.LoadOrStore(key, &flight{done: make(chan struct{})})
	f := stored.(*flight)
	if !running {
		// A host that gives up on its call after a minute would otherwise never see a long build end.
		go func() {
			f.err = f.run(context.WithoutCancel(ctx), key, do)
			flights.Delete(key)
			close(f.done)
		}()
	}
	progress(title)
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for shown := (*string)(nil); ; {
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

func (f *flight) run(ctx context.Context, key string, do Producer) error {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	dir, err := dirs.State("builds")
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
