package tries

import (
	"sync"
	"time"
)

// A clock is a timeout that runs while any try is at work. It stands still while all wait for a slot, the caller or a check.
// With no time it never expires.
type clock struct {
	expire func()

	mu      sync.Mutex
	left    time.Duration
	working int
	since   time.Time
	timer   *time.Timer
}

// resume notes that a try goes to work.
func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working++
	if c.working == 1 && c.left > 0 {
		c.since = time.Now()
		c.timer = time.AfterFunc(c.left, c.expire)
	}
}

// remaining returns the time that is left. It is 0 if there is no limit.
func (c *clock) remaining() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.working == 0 || c.left == 0 {
		return c.left
	}
	return c.left - time.Since(c.since)
}

// pause undoes one resume.
func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working--
	if c.working == 0 && c.timer != nil && c.timer.Stop() {
		c.left = max(c.left-time.Since(c.since), time.Nanosecond) // zero would be no limit
	}
}
