//go:build soak

package e2e

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// goroutines ends the server, and counts what it was running.
func (h *host) goroutines(stderr *bytes.Buffer) (n int) {
	Check(h.t, h.process.Process.Signal(syscall.SIGQUIT))
	_ = h.process.Wait()
	for stack := range strings.SplitSeq(stderr.String(), "\n\ngoroutine ") {
		if strings.Contains(stack, "created by ") && !strings.Contains(stack, "created by runtime.") {
			n++
		}
	}
	return n
}

func (u *user) stateKibibytes() (size int) {
	Must(fmt.Sscan(Host(u.t, u.state, "du", "-sk", "."), &size))(u.t)
	return size
}

func TestSoakSixtyFourAtOnce(t *testing.T) {
	const sessions = 64
	u := newUser(t, Steps(Bash("true"), Hang)).with("DELEGATE_MAX_CONCURRENCY=100")
	h := u.serve()
	before := h.footprint()
	busy, guests := h.idle(GoSource(t), sessions).footprint(), 0
	containers := u.leftovers()
	Equal(t, len(containers), sessions)
	for pid := range strings.FieldsSeq(Host(t, "", "docker", append([]string{"inspect", "--format={{.State.Pid}}"}, containers...)...)) {
		guests += statusField(t, Must(strconv.Atoi(pid))(t), "RssAnon")
	}
	t.Logf("an idle session: %d KiB on the host, %d KiB in the guest", (busy.kibibytes-before.kibibytes)/sessions, guests/sessions)
	Equal(t, (busy.kibibytes-before.kibibytes+guests)/sessions<<10 <= 10e6, true)
	for id := range sessions {
		u.ok("abort", fmt.Sprint(id+1))
	}
	u.settle()
	Equal(t, h.footprint().descriptors < before.descriptors+30, true)
}

func TestSoakTwoThousandInARow(t *testing.T) {
	u, dir := newUser(t, puppet), Repo(t, Files{"a": ""})
	Put(t, u.config, Files{"config.toml": "[sessions]\nlog_rows = 600"})
	start := func() (*host, *bytes.Buffer) {
		u.stderr = &bytes.Buffer{}
		return u.serve(), u.stderr
	}
	sessions := func(h *host, n int) (footprint, int) {
		for i := range n {
			Contains(t, h.call("delegate_agentic_task", args{"task": "seq 200", "working_dir": dir, "mode": []string{"read-only", "staged"}[i%4/3]}), "199\n")
		}
		u.settle()
		return h.footprint(), u.stateKibibytes()
	}
	young, stderr := start()
	sessions(young, 4)
	atFirst := young.goroutines(stderr)
	h, stderr := start()
	half, halfSize := sessions(h, 1000)
	end, endSize := sessions(h, 1000)
	atLast := h.goroutines(stderr)
	t.Logf("after 1,000 and 2,000: %+v, %+v; state %d, %d KiB; goroutines after 4 and 2,000: %d, %d", half, end, halfSize, endSize, atFirst, atLast)
	Equal(t, []bool{end.kibibytes < half.kibibytes*5/4, end.descriptors <= half.descriptors+4, atLast <= atFirst+4}, []bool{true, true, true})
	Equal(t, endSize <= halfSize*21/20, true)
}

func TestSoakHostileCommands(t *testing.T) {
	for i, script := range []string{"head -c 5G /dev/zero | tr '\\0' y", "f() { f | f & }; f; sleep 5", "tail /dev/zero", "cat /dev/zero >/tmp/full"} {
		u := newUser(t, Steps(Bash(Guard+script), Bash("true"), Bash("rm -f /tmp/full; echo usable"), Echo))
		h := u.serve()
		Contains(t, h.call("delegate_agentic_task", args{"task": fmt.Sprint(i), "working_dir": Dir(t, nil)}), "usable")
		t.Logf("%s: the server's peak was %d MiB", script, h.footprint().peak>>10)
		Equal(t, h.footprint().peak<<10 < 150e6, true)
	}
}

// TestSoakDisasters strikes while a command runs, after a change has been staged.
func TestSoakDisasters(t *testing.T) {
	database := func(u *user) *sql.DB {
		return Must(sql.Open("sqlite", u.state+"/delegations.db?_pragma=busy_timeout(9000)&_txlock=immediate"))(t)
	}
	for name, c := range map[string]struct {
		strike func(*user, *host)
		says   string
	}{
		"removed container": {func(u *user, _ *host) { _, _ = u.docker("rm", "--force", u.leftovers()[0]) }, "restarted"},
		"engine restart": {func(u *user, _ *host) {
			if !strings.Contains(os.Getenv("DOCKER_HOST"), "paddock-engine") {
				u.t.Fatal("this needs the private engine")
			}
			Host(u.t, "../..", "sh", "-c", "scripts/private-engine stop && scripts/private-engine start")
		}, "restarted"},
		"full state disk": {func(u *user, _ *host) {
			Host(u.t, u.state, "sh", "-c", "cat /dev/zero >filler; sleep 8; rm filler")
		}, "could not be logged"},
		"locked database": {func(u *user, _ *host) {
			db := database(u)
			defer db.Close()
			tx := Must(db.BeginTx(t.Context(), nil))(u.t)
			time.Sleep(12 * time.Second)
			Check(u.t, tx.Rollback())
		}, "survived"},
		"corrupt database": {func(u *user, _ *host) {
			Host(u.t, u.state, "sh", "-c", "for file in delegations.db*; do head -c 1M /dev/urandom | dd of=$file conv=notrunc status=none; done")
		}, "could not be logged"},
		"paused host": {func(u *user, h *host) {
			Check(u.t, h.process.Process.Signal(syscall.SIGSTOP))
			time.Sleep(2 * time.Minute)
			Check(u.t, h.process.Process.Signal(syscall.SIGCONT))
		}, "survived"},
	} {
		t.Run(name, func(t *testing.T) {
			// An engine that stops gives its containers 10 seconds.
			command := "sleep " + cmp.Or(map[string]string{"engine restart": "60"}[name], "4") + "; echo survived"
			u, dir := newUser(t, Steps(Bash("echo kept >a"), Bash(command), Echo)), Repo(t, Files{"a": ""})
			NeedRoot(t)
			Host(t, "", "mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", u.state)
			t.Cleanup(func() { Host(t, "", "umount", "--lazy", u.state) })
			h, answered := u.serve(), make(chan string)
			go func() {
				text, _, err := h.try(t.Context(), "delegate_agentic_task", args{"task": "x", "working_dir": dir, "mode": "staged"})
				answered <- fmt.Sprint(text, err)
			}()
			Eventually(t, patience, "the second command runs", func() bool { return len(u.model.Requests()) == 2 })
			time.Sleep(time.Second)
			c.strike(u, h)
			result := <-answered
			t.Log(result)
			Contains(t, result, c.says)
			if c.says != "could not be logged" {
				Lacks(t, result, "could not be logged")
				Contains(t, u.ok("ls"), "completed")
			}
			u.ok("apply", sessionOf(result))
			Equal(t, Host(t, dir, "cat", "a"), "kept\n")
		})
	}
}
