//go:build engines

package e2e

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestGVisor(t *testing.T) {
	u, dir := newUser(t, obedient), Repo(t, Files{"f": "text\n"})
	Put(t, dir, Files{".env": "secret"})
	Put(t, u.config, Files{"config.toml": "sandbox.runtime = 'runsc'"})
	h := u.serve()
	answer := h.call("delegate_agentic_task", args{"task": "dmesg | head -1; git log --format=%s; cat f .env; touch x", "working_dir": dir})
	Contains(t, answer, "gVisor", "first commit\ntext\n", "Read-only file system")
	Lacks(t, answer, "secret")
	h.call("apply_changes", args{"sessionId": sessionOf(h.call("delegate_agentic_task", args{"task": "echo more >> f", "working_dir": dir, "mode": "staged"}))})
	Equal(t, read(t, dir+"/f"), "text\nmore\n")

	Host(t, dir, "mkfifo", "pipe")
	h.fail("delegate_agentic_task", args{"task": "true", "working_dir": dir}, "gVisor cannot cover the socket or FIFO")

	// gVisor's own kernel does not show these settings. docs/security.md lists them.
	r := u.run("doctor", "--boundary")
	Contains(t, r.stdout+r.stderr, "checks passed")
	for line := range strings.Lines(r.stdout) {
		if strings.HasPrefix(line, "FAIL") && !regexp.MustCompile(` privileges | limits | find the root mounted`).MatchString(line) {
			t.Error(line)
		} else if !strings.HasPrefix(line, "ok") {
			t.Log(line)
		}
	}
}
