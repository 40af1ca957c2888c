package box

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/config"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestEverydayNeeds(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{"odd dir, with: marks/a.txt": "a", "fixture.pem": "tracked"})
	b := open(t, dir)
	if testCluster() == nil {
		Equal(t, b.ok("id -u; stat -c %u ."), fmt.Sprintf("%d\n%[1]d\n", sandboxUser()))
	}
	Equal(t, b.ok("pwd"), dir+"\n")
	Equal(t, b.ok("git status --short; git log --format=%s; cat fixture.pem"), "first commit\ntracked")
	b.ok(`python3 -c 'import getpass, socket; getpass.getuser(); socket.gethostbyname("localhost"); socket.gethostbyname(socket.gethostname())'`)
	Equal(t, b.ok(`printf é | wc -m; basename "$(printenv SHELL)"`), "1\nbash\n")
	b.ok("git clone -q . ~/copy; cd ~/copy; git commit -q --allow-empty -m x; cp /bin/true /tmp/t; /tmp/t")
	Equal(t, b.told(), "")

	Contains(t, b.sh("touch x"), "Read-only file system", "[The sandbox is read-only")
	Contains(t, b.told(), "tried to write")
	Lacks(t, b.sh(`echo 'errors.New("read-only file system")'`), "[The sandbox")

	sub := open(t, dir+"/odd dir, with: marks")
	if onPodman() {
		_, err := sub.ListDir(t.Context(), "")
		Fails(t, err, "a comma")
		return
	}
	Equal(t, sub.ok("ls .. ."), ".:\na.txt\n\n..:\nodd dir, with: marks\n")
	Contains(t, sub.told(), "the rest of the repository", "name "+dir+" as")
	Contains(t, sub.Describe(), "part of a larger repository")
}

func TestGitInLinkedWorktreeAndSubmodule(t *testing.T) {
	t.Parallel()
	main := Repo(t, Files{"a.txt": "a"})
	Host(t, main, "git", "-c", "protocol.file.allow=always", "submodule", "add", Repo(t, Files{"b.txt": "b"}), "module")
	worktree := filepath.Join(Dir(t, nil), "w")
	Host(t, main, "git", "worktree", "add", "-b", "side", worktree)

	b := open(t, worktree)
	Equal(t, b.ok("git status --short --branch; git log --format=%s; ls -A "+main), "## side\nfirst commit\n.git\n")
	Contains(t, b.sh("git branch new"), "Read-only file system")
	Equal(t, open(t, main+"/module").ok("git ls-files"), "b.txt\n")

	forged := open(t, Dir(t, Files{".git": "gitdir: " + main + "/.git/worktrees/w\n"}))
	Contains(t, forged.sh("ls "+main), "No such file")
	Contains(t, forged.told(), "does not point back")
}

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	_, err := Open(t.Context(), testHost, Config{Sandbox: config.Sandbox{Dir: os.Getenv("HOME"), Policy: policy.Default()}})
	Fails(t, err, "home directory")
	Equal(t, errors.Is(err, ErrUnavailable), false)
	_, err = Open(t.Context(), testHost, Config{Sandbox: config.Sandbox{Dir: Dir(t, nil), Policy: policy.Policy{Mode: policy.ReadOnly, MaxMode: policy.Staged}}})
	Fails(t, err, "limits.memory")

	b := open(t, Dir(t, nil))
	Check(t, b.Close())
	_, err = b.ListDir(t.Context(), "")
	Equal(t, errors.Is(err, ErrUnavailable), true)
}
