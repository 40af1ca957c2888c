package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// silence is how long a step may say nothing before the user is told that it goes on.
const silence = 30 * time.Second

// A heartbeat says now and then that a long step is still under way.
type heartbeat struct {
	to io.Writer

	mu sync.Mutex
	// step names it, and began is when it did.
	step  string
	began time.Time
	// timer is nil once the heartbeat has stopped.
	timer *time.Timer
}

// startHeartbeat returns one on which the caller must call stop.
func startHeartbeat(to io.Writer, step string) *heartbeat {
	h := &heartbeat{to: to, step: step, began: time.Now()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(silence, h.beat)
	return h
}

func (h *heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		fmt.Fprintf(h.to, "Still at it, after %s: %s\n", time.Since(h.began).Round(time.Second), text.Line(h.step, 100))
		h.timer.Reset(silence)
	}
}

// heard notes that the step has said something itself.
func (h *heartbeat) heard() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Reset(silence)
	}
}

// progress prints a line. One that is not indented starts a new step.
func (h *heartbeat) progress(line string) {
	h.heard()
	h.mu.Lock()
	defer h.mu.Unlock()
	fmt.Fprintln(h.to, line)
	if line != "" && line[0] != ' ' {
		h.step = line
		h.began = time.Now()
	}
}

func (h *heartbeat) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer.Stop()
	h.timer = nil
}
