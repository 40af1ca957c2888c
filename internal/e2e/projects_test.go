//go:build projects

package e2e

import (
	"os"
	"regexp"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// initialised returns a copy of a real project with the policy that init writes, on the stand-in for its image.
func (u *user) initialised(name string) string {
	dir := Dir(u.t, nil)
	Check(u.t, os.CopyFS(dir, os.DirFS(os.Getenv("PADDOCK_TEST_PROJECTS")+"/"+name)))
	u.ok("init", "--cd", dir)
	Put(u.t, dir, Files{".paddock.toml": regexp.MustCompile(`name = "(golang|node):.*"`).ReplaceAllString(read(u.t, dir+"/.paddock.toml"), `name = "paddock-test:toolchain"`)})
	u.ok("policy", "trust", "--yes", "--cd", dir)
	u.ok("image", "build", "--cd", dir)
	return dir
}

func TestToolchainFromInitToPassingTests(t *testing.T) {
	for name, want := range map[string]string{"go": "ok  \tgithub.com/spf13/cobra/doc", "node": "# ok"} {
		u := newUser(t, obedient)
		r := u.run("run", "--cd", u.initialised(name), "--mode", "staged", "echo >> README.md")
		Contains(t, r.stderr, "run by Paddock: exit code 0", want)
	}
}
