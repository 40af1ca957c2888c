package service

import (
	"context"
	"fmt"
	"path"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/wire"
)

const (
	diskInterval = time.Second
	// diskRest is the least ratio of the pause between measurements to the time that one takes.
	diskRest = 10
	// maxBlind is how many measurements in a row may fail. One fails when a file goes meanwhile.
	maxBlind = 10
)

// guardDisk stops a service whose files pass the limit. Neither its root nor a volume has a quota,
// so it can overshoot by what is written between two measurements.
func (r *run) guardDisk(ctx context.Context, stop context.CancelCauseFunc) {
	limit := r.group.config.Spec.Disk
	pause := diskInterval
	blind := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		size, err := r.measure(ctx)
		pause = max(diskInterval, diskRest*time.Since(started))
		switch {
		case err == nil && size > limit:
			stop(fmt.Errorf("its files passed limits.disk (%s)", units.BytesSize(float64(limit))))
		case err == nil:
			blind = 0
		case blind == maxBlind:
			stop(fmt.Errorf("its files cannot be measured, so limits.disk cannot be kept: %w", err))
		default:
			blind++
		}
	}
}

// measure adds what is in the image's volumes to what the engine counts.
func (r *run) measure(ctx context.Context) (int64, error) {
	total, err := r.link.Container().Written(ctx)
	if err != nil {
		return 0, err
	}
	for _, volume := range r.built.Volumes {
		reply, err := r.link.Ask(ctx, wire.Request{Measure: &wire.Measure{Root: wire.Path(path.Join("/", volume))}})
		if err != nil {
			return 0, err
		}
		total += reply.Size
	}
	return total, nil
}
