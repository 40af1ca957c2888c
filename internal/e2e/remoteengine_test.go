package e2e

import (
	"os"
	"testing"

	. "github.com/paddock/paddock/internal/scripted"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestRemoteEngines(t *testing.T) {
	t.Parallel()
	// This ssh runs on this machine what the real one would run on the other.
	bin := Dir(t, Files{"ssh": "#!/bin/sh\nfor last; do :; done\nDOCKER_HOST=" + os.Getenv("DOCKER_HOST") + ` exec sh -c "$last"`})
	Check(t, os.Chmod(bin+"/ssh", 0o755))
	for _, address := range []string{RemoteEngine(t), "ssh://user@example.com"} {
		u, dir := newUser(t, Steps(Bash("echo new >a; id -u"), Echo)).with("DOCKER_HOST="+address, "PATH="+bin+":"+os.Getenv("PATH")), Repo(t, Files{"a": "old\n"})
		Contains(t, u.ok("run", "--cd", dir, "x"), "Read-only file system", "1000")
		r := u.run("run", "--cd", dir, "--mode", "staged", "--verify", "grep new a", "x")
		Contains(t, r.stderr, "exit code 0")
		u.ok("apply", sessionOf(r.stderr))
		Equal(t, Host(t, dir, "cat", "a"), "new\n")
		u.evaluate(bundled, "--agent", "oracle", "--task", "shell-quoting").wants(t, 0, "p")
		Equal(t, u.leftovers(), nil)
	}
}
