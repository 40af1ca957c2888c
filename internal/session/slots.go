package session

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A limit bounds the delegations that run at once: all of them, or those of one backend.
type limit struct {
	backend string
	size    int // 0 is no bound
}

// slots holds a first-come, first-served queue for each limit.
type slots struct{ queues sync.Map }

// take waits for a place under each limit in turn, and calls waiting if it must wait.
func (s *slots) take(ctx context.Context, waiting func(), limits ...limit) (release func(), err error) {
	var held []*semaphore.Weighted
	release = sync.OnceFunc(func() {
		for _, queue := range held {
			queue.Release(1)
		}
	})
	for _, l := range limits {
		if l.size == 0 {
			continue
		}
		stored, _ := s.queues.LoadOrStore(l, semaphore.NewWeighted(int64(l.size)))
		queue := stored.(*semaphore.Weighted)
		if !queue.TryAcquire(1) {
			waiting()
			if queue.Acquire(ctx, 1) != nil {
				release()
				return nil, context.Cause(ctx)
			}
		}
		held = append(held, queue)
	}
	return release, nil
}
