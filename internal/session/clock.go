package session

import "time"

// A clock is a timeout that stands still while the delegate waits for its caller. With no time it never expires.
type clock struct {
	left   time.Duration
	expire func()
	since  time.Time
	timer  *time.Timer
}

func (c *clock) resume() {
	if c.left > 0 {
		c.since = time.Now()
		c.timer = time.AfterFunc(c.left, c.expire)
	}
}

func (c *clock) pause() {
	if c.timer != nil && c.timer.Stop() {
		c.left = max(c.left-time.Since(c.since), time.Nanosecond) // zero would be no limit
	}
}
