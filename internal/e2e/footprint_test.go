//go:build kubernetes || soak

package e2e

import (
	"fmt"
	"os"
	"strings"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
)

type footprint struct{ kibibytes, peak, descriptors int }

func statusField(t T, pid int, name string) (value int) {
	_, rest, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t)), name+":")
	Must(fmt.Sscan(rest, &value))(t)
	return value
}

func (h *host) footprint() footprint {
	pid := h.process.Process.Pid
	return footprint{statusField(h.t, pid, "RssAnon"), statusField(h.t, pid, "VmHWM"), len(Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))(h.t))}
}

// idle starts sessions whose model makes one call and then hangs, and returns once each has had its result.
func (h *host) idle(dir string, sessions int) *host {
	var ids []string
	for range sessions {
		ids = append(ids, decode[struct{ SessionID string }](h.t, h.call("spawn", args{"cwd": dir, "prompt": "x"})).SessionID)
	}
	for _, id := range ids {
		Eventually(h.t, 5*time.Minute, "the session is idle", func() bool { return strings.Contains(h.call("status", args{"sessionId": id}), `"state":"ok"`) })
	}
	return h
}
