package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestKilledApplyWaitsForItsProject(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{"a": "a\n"})
	id := u.stage(dir, "echo x >> a; mkdir many; for i in $(seq 1500); do echo $i > many/$i; done")
	apply := u.command("apply", id)
	Check(t, apply.Start())
	Eventually(t, patience, "the apply is under way", func() bool { _, err := os.Stat(dir + "/many/1"); return err == nil })
	Check(t, apply.Process.Kill())
	Fails(t, apply.Wait(), "killed")

	Check(t, os.Rename(dir, dir+".away"))
	Contains(t, u.run("ls").stderr, "an apply was interrupted", "put "+dir+" back")
	// An empty directory, such as a mount point, is not the project. Other sessions go on meanwhile.
	Check(t, os.Mkdir(dir, 0o755))
	u.ok("apply", u.stage(Dir(t, nil), "touch other"))
	Check(t, os.Remove(dir))
	Check(t, os.Rename(dir+".away", dir))
	Equal(t, u.run("ls").stderr, "")
	Equal(t, Host(t, dir, "git", "status", "--short"), "")
}

func TestFullStateDiskCanBeFreed(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	for _, staging := range []string{"overlay", "mirror", "copy"} {
		u, dir := newUser(t, obedient).staging(staging), Dir(t, nil)
		Host(t, "", "mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", u.state)
		t.Cleanup(func() { Host(t, "", "umount", "--lazy", u.state) })
		small := u.stage(dir, "echo small > f")
		large := u.stage(dir, "echo work > f; head -c 3M /dev/urandom > big")
		full := func(args ...string) string {
			Host(t, u.state, "sh", "-c", "cat /dev/zero >>filler; true")
			return u.ok(args...)
		}
		Contains(t, full("ls"), small[:8], large[:8])
		Contains(t, full("diff", small), "+small\n")
		full("rm", "--force", small)
		Contains(t, full("diff", large, "f"), "+work\n")
		full("rm", "--force", large)
		u.ok("apply", u.stage(dir, "echo again > f"))
	}
}

func TestDelegateThatFillsTheStateDisk(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	u := newUser(t, Steps(Bash("echo work > f"), Bash("cat /dev/zero > big"), Echo))
	Host(t, "", "mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", u.state)
	t.Cleanup(func() { Host(t, "", "umount", "--lazy", u.state) })
	id := u.stage(Dir(t, nil), "x")
	u.ok("ls")
	Contains(t, u.ok("diff", id), "+work\n")
	// Mostly the end of the delegation finds room in the log. Here it did not.
	Host(t, "", "mount", "-o", "remount,size=9m", u.state)
	db := Must(sql.Open("sqlite", u.state+"/delegations.db"))(t)
	Must(db.ExecContext(t.Context(), "UPDATE delegations SET owner = 'dead', status = 'running'"))(t)
	Check(t, db.Close())
	Host(t, u.state, "sh", "-c", "cat /dev/zero >filler; true")
	u.ok("rm", "--force", id)
	Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t)), 0)
}

func TestWorkThatAFullDiskKeepsFromTheRecordIsNotVerified(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	// The overlay has room for the last file, and the record has none for its copy.
	u := newUser(t, Steps(Bash("echo 42 > answer"), Bash("head -c 9M /dev/urandom > unchecked"), Say("done")))
	Host(t, "", "mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", u.state)
	t.Cleanup(func() { Host(t, "", "umount", "--lazy", u.state) })
	ran := u.run("run", "--json", "--cd", Dir(t, nil), "--mode=staged", "--verify", checkAnswer, "--require-verified", "x")
	Equal(t, ran.code, 1)
	Contains(t, ran.stdout, `"verdict": "not_run"`, "disk is full")
}

func TestServerEndsAlthoughItsOutputIsUnread(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*os.Process, io.Closer) error{
		"end of input": func(_ *os.Process, input io.Closer) error { return input.Close() },
		"SIGTERM":      func(server *os.Process, _ io.Closer) error { return server.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			server := newUser(t, Echo).command("serve")
			input, output := Must(server.StdinPipe())(t), Must(server.StdoutPipe())(t)
			Check(t, server.Start())
			t.Cleanup(func() { _ = server.Process.Kill() })
			for id := range 200 {
				fmt.Fprintf(input, `{"jsonrpc":"2.0","id":%d,"method":"tools/list"}`+"\n", id)
			}
			Must(output.Read(make([]byte, 1)))(t)
			Check(t, end(server.Process, input))
			var ended atomic.Bool
			go func() {
				_, _ = server.Process.Wait()
				ended.Store(true)
			}()
			Eventually(t, patience, "the server has ended", ended.Load)
		})
	}
}

func TestAbortDoesNotWaitForTheEngine(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	stuck, release := context.WithCancel(t.Context())
	defer release()
	engine := engineProxy(t, func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/start") {
			asked.Store(true)
			<-stuck.Done()
		}
		return nil
	})
	u, dir := newUser(t, puppet), Dir(t, nil)
	u.ok("exec", "--cd", dir, "--", "true") // builds the image
	h := u.with(engine).serve()
	h.call("spawn", args{"id": "s", "prompt": "true", "cwd": dir, "mode": "staged"})
	Eventually(t, patience, "the container starts", asked.Load)
	Contains(t, h.call("abort", args{"sessionId": "s"}), `"state":"aborted"`)
}

// An engine that is stopping makes a volume, fails to store its labels, and names it in its error.
func TestVolumeOfAFailedCreateIsSwept(t *testing.T) {
	t.Parallel()
	volume := strings.TrimSpace(Host(t, "", "docker", "volume", "create"))
	var stopping atomic.Bool
	engine := engineProxy(t, func(r *http.Response) error {
		if stopping.Load() && strings.HasSuffix(r.Request.URL.Path, "/containers/create") {
			r.StatusCode = http.StatusInternalServerError
			r.Body = io.NopCloser(strings.NewReader(`{"message":"create ` + volume + `: database not open"}`))
			r.Header.Del("Content-Length")
		}
		return nil
	})
	u, dir := newUser(t, Echo).staging("overlay").with(engine), Dir(t, nil)
	u.ok("exec", "--cd", dir, "--", "true")
	stopping.Store(true)
	Contains(t, u.run("exec", "--cd", dir, "--mode", "staged", "--", "true").stderr, "database not open")
	stopping.Store(false)
	u.ok("exec", "--cd", dir, "--", "true")
	Lacks(t, Host(t, "", "docker", "volume", "ls"), volume)
}
