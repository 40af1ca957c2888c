package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

const ordinaryID = 41234

// demote makes the user an ordinary one, who owns dirs and may use the engine.
func (u *user) demote(dirs ...string) *user {
	t := u.t
	NeedRoot(t)
	// That user cannot reach Go's caches, so they get a guest that is compiled already.
	home := Dir(t, nil)
	compile := newUser(t, Echo).with("XDG_CACHE_HOME="+home+"/.cache", "PADDOCK_IMAGE="+freshImage(t))
	compile.ok("image", "build")
	for _, dir := range append(dirs, home, u.config, u.state) {
		Host(t, "", "chown", "-R", fmt.Sprintf("%d:%[1]d", ordinaryID), dir)
		Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	}
	socket := Must(os.Stat(strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://")))(t)
	u.credential = &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID, Groups: []uint32{socket.Sys().(*syscall.Stat_t).Gid}}
	return u.with("HOME="+home, "XDG_CACHE_HOME="+home+"/.cache")
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{"a": "private", "locked/.env": "secret"})
	Check(t, os.Chmod(dir+"/a", 0o600))
	Check(t, os.Chmod(dir+"/locked", 0o100))
	u := newUser(t, Echo).demote(dir)
	Equal(t, u.ok("exec", "--cd", dir, "--", "sh", "-c", "id -u; whoami; git log --format=%s; cat a; touch ~/x /tmp/x; test ! -e locked/.env"),
		"41234\npaddock\nfirst commit\nprivate")

	h := u.with(engineProxy(t, nil)).serve()
	h.fail("delegate_agentic_task", args{"task": "x", "working_dir": dir}, "permission denied on the container engine's socket", "join the group")
	Contains(t, h.call("delegate_task", args{"prompt": "alive"}), "alive")
}

func TestStagingAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	for _, staging := range []string{"overlay", "mirror", "copy"} {
		t.Run(staging, func(t *testing.T) {
			dir := Repo(t, Files{"gone/a": "a", "old/b": "b", "edit": "e"})
			Put(t, dir, Files{"old/.env": "secret"})
			u := newUser(t, obedient).staging(staging).demote(dir)
			id := sessionOf(u.run("run", "--cd", dir, "--mode", "staged", "--verify", "rm edit",
				"rm -r gone; git mv old new; echo x >> edit; git commit -qam x; mkdir -p shut/in; touch shut/in/f; chmod 0 shut/in shut").stderr)
			u.ok("run", "--session", id, "test -f new/b -a -f shut/in/f -a ! -e gone")
			u.ok("exec", "--cd", dir, "--mode", "staged", "--", "sh", "-c", Guard+"rm -r gone")
			Contains(t, u.ok("apply", id, "gone", "new", "edit", "shut"), "applied  shut/in/f", "applied  gone/a", "applied  new/b", "applied  edit")
			Equal(t, Host(t, dir, "find", ".", "!", "-uid", fmt.Sprint(ordinaryID)), "")
			Equal(t, len(u.leftovers()), 0)

			u.ok("rm", "--force", id)
			Equal(t, len(Must(os.ReadDir(u.state+"/layers"))(t)), 0)
		})
	}
}
