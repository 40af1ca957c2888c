package box

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// openReadWrite returns a sandbox in mode read-write that keeps what it needs for an undo.
func openReadWrite(t testing.TB, dir, method string) *staged {
	s := &staged{dir: dir, layer: changes.At(testHost.Env, t.TempDir())}
	s.options = []option{withKind(method), withMode(policy.ReadWrite), func(c *Config) { c.Layer = s.layer.Dir }}
	s.testBox = open(t, dir, s.options...)
	return s
}

func everyReadWrite(t *testing.T, test func(t *testing.T, method string)) {
	t.Parallel()
	for _, method := range stagings() {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			test(t, method)
		})
	}
}

func (s *staged) written() string {
	return strings.Join(Must(s.layer.WrittenBy(s.Name()))(s.t).List(100), "\n")
}

func TestReadWriteWritesAfterEveryCallAndIsUndoneAsAWhole(t *testing.T) {
	everyReadWrite(t, func(t *testing.T, method string) {
		dir := Repo(t, Files{"edit": "e\n", "old/deep/f": "f\n", "logs/last": "l\n", ".gitignore": "*.db\nout\n"})
		Put(t, dir, Files{"draft": "the only copy\n", "data.db": "rows\n", "cache.db": "old\n"})
		before := snapshot(t, dir)
		s := openReadWrite(t, dir, method)
		s.ok("echo 1 >> edit; echo kept > /tmp/note; touch brief")
		Equal(t, Host(t, dir, "cat", "edit"), "e\n1\n")
		s.ok("git clean -fdxq -e cache.db; echo 2 >> edit; mv old new; rm logs/last; echo built > out; echo new > cache.db")
		Equal(t, s.ok("cat /tmp/note new/deep/f; ls new"), "kept\nf\ndeep\n")
		Check(t, s.Close())
		Equal(t, snapshot(t, dir), Files{"edit": "e\n1\n2\n", "new/deep/f": "f\n", ".gitignore": "*.db\nout\n", "out": "built\n", "cache.db": "new\n"})
		Equal(t, Host(t, dir, "sh", "-c", "ls -d */"), "logs/\nnew/\n")
		Equal(t, s.written(), " D data.db\n D draft\n M edit\n D logs/last\n?? new/deep/f\n D old/deep/f\n!! cache.db (ignored)")

		Must(s.layer.Undo())(t)
		Equal(t, snapshot(t, dir), before)
		Contains(t, s.review().Diff(), "+1\n+2\n")
		// A follow-up does not write again what was undone.
		s.reopen()
		Equal(t, s.ok("cat edit draft"), "e\nthe only copy\n")
		Equal(t, snapshot(t, dir), before)
	})
}

func TestReadWriteLeavesProtectedPathsAlone(t *testing.T) {
	everyReadWrite(t, func(t *testing.T, method string) {
		dir := Repo(t, Files{"ci/build.yml": "steps\n", "tools/.github/workflows/ci.yml": "ci\n", "shared/settings": "s\n"})
		Check(t, os.Symlink("shared", dir+"/.vscode"))
		want := snapshot(t, dir)
		s := openReadWrite(t, dir, method)
		report := s.ok("mkdir .github; mv ci .github/workflows")
		Contains(t, report, ".github/workflows/build.yml was not written", "ci/build.yml was not written to the project: it was moved")
		Lacks(t, s.ok("true"), "not written")
		s.ok(`echo x > shared/settings; rm -r tools; ln -sfT . .vscode; (sleep 0.3; touch late) & git init -q nested`)
		_, _, err := s.Shell(t.Context(), Guard+"touch .mcp.json; /bin/kill --queue 1 -SEGV 1; sleep 20", 0)
		Fails(t, err, "died")
		s.ok("sleep 0.5")
		_, err = s.Background(t.Context(), "true", 0)
		Fails(t, err, "ends with its call")
		Check(t, s.Close())
		Equal(t, snapshot(t, dir), want)
		Equal(t, Host(t, dir, "sh", "-c", "git log --format=%s; ls -a"), "first commit\n.\n..\n.git\n.vscode\nci\nshared\ntools\n")
	})
}

func TestReadWriteFollowsTheUsersEdits(t *testing.T) {
	everyReadWrite(t, func(t *testing.T, method string) {
		dir := Repo(t, Files{"shared": "1\n2\n3\n4\n5\n", "gone": "", ".gitignore": "*.log\n"})
		s := openReadWrite(t, dir, method)
		s.ok("sed -i s/1/one/ shared")
		Put(t, dir, Files{"shared": "one\n2\n3\n4\nmine\n", "new": "mine\n"})
		Check(t, os.Remove(dir+"/gone"))
		Contains(t, s.ok("test ! -e gone; echo theirs >> new; sed -i s/one/ONE/ shared; cat shared; touch /tmp/note"), "4\nmine\n", "restarted")
		Equal(t, Host(t, dir, "cat", "new", "shared"), "mine\ntheirs\nONE\n2\n3\n4\nmine\n")

		// An ignored file is not worth a restart, and is not overwritten unseen either.
		Put(t, dir, Files{"server.log": "mine\n"})
		Contains(t, s.ok("test -e /tmp/note; echo theirs > server.log"), "server.log was not written")
		Equal(t, s.ok("cat server.log"), "mine\n")
		Check(t, s.Close())
		Must(s.layer.Undo())(t)
		Equal(t, Host(t, dir, "cat", "new", "shared", "server.log"), "mine\n1\n2\n3\n4\nmine\nmine\n")
	})
}

func TestReadWriteLosesNothingToAPlaceThatIsNotWritten(t *testing.T) {
	everyReadWrite(t, func(t *testing.T, method string) {
		dir := Repo(t, Files{"edited": "old\n"})
		Host(t, dir, "git", "worktree", "add", "-q", dir+"-linked")
		t.Cleanup(func() { Check(t, os.RemoveAll(dir+"-linked")) })
		for _, tree := range []string{dir, dir + "-linked"} {
			Put(t, tree, Files{"edited": "mine\n", "data/rows": "the only copy\n", "notes": "mine too\n"})
			want := snapshot(t, tree)
			b := open(t, tree, withKind(method), withMode(policy.ReadWrite))
			Contains(t, b.sh("git stash -u; git checkout -qb wip && git commit -qam wip && git checkout -q main; git status -s"), " M edited")
			Contains(t, b.ok("truncate -s 65M data.tar; rm -r data"), "data/rows was not written to the project: its content may be in data.tar")
			b.ok("touch more; rm more")
			Equal(t, snapshot(t, tree), want)
			// Nothing holds a later call back, so its files are saved.
			b.ok("rm notes")
			Check(t, b.Close())
			_, kept, _ := strings.Cut(b.told(), "are kept in ")
			Equal(t, Host(t, strings.Split(kept, ",")[0], "cat", "1/notes"), "mine too\n")
		}
	})
}

func TestReadWriteKeepsPermissionsAndLinksToTheSystem(t *testing.T) {
	everyReadWrite(t, func(t *testing.T, method string) {
		dir := Repo(t, Files{"private": "p\n", ".gitignore": ".venv\n"})
		Check(t, os.Chmod(dir+"/private", 0o600))
		s := openReadWrite(t, dir, method)
		s.ok("mv private /tmp/p")
		s.ok("sed s/p/q/ /tmp/p > private; mkdir .venv; ln -s /usr/bin/python3 .venv/python3; ln -s python3 .venv/python")
		Contains(t, s.ok("ln -s /etc/passwd leak"), "leak was not written")
		Equal(t, Host(t, dir, "sh", "-c", "stat -c %a private; readlink .venv/python .venv/python3"), "600\npython3\n/usr/bin/python3\n")
		Equal(t, Must(s.layer.WrittenBy(s.Name()))(t).Ignored, 2)
	})
}

func TestTheLayerOfADeadProcessKeepsTheFilesThatItHasReplaced(t *testing.T) {
	t.Parallel()
	s := openReadWrite(t, Dir(t, Files{"notes": "the only copy\n"}), "overlay")
	s.ok("rm notes")
	Check(t, s.Close())
	orphan := Must(changes.Temporary(testHost.Env, "dead"))(t)
	Check(t, os.MkdirAll(filepath.Dir(orphan.Dir), 0o700))
	Check(t, os.Rename(s.layer.Dir, orphan.Dir))
	_ = s.workspace.Sweep(t.Context(), testHost.Env) // another test's sandbox may sweep at the same time
	kept := filepath.Join(Must(testHost.Env.StateDir())(t), "kept", filepath.Base(orphan.Dir))
	Equal(t, Host(t, kept, "cat", "1/notes"), "the only copy\n")
}
