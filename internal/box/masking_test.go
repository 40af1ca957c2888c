package box

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/project/secrets"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

const (
	payKey  = "pk9Xw2Lq7Zt4Vb8Nc3Hs6Jd1"
	payMark = "[hidden: PAY_KEY in .env]"
)

// masking turns the masking of values on, as it is outside these tests.
func masking(c *Config) { c.showValues = false }

func hidingCustomers(c *Config) { c.Policy.Hide = []policy.Pattern{{Glob: "customers/"}} }

// secretHistory returns a repository that has the canary in each place where git keeps a hidden file.
func secretHistory(t *testing.T) string {
	dir := Repo(t, Files{"customers/a.csv": canary + "1", ".env": canary + "2", "old.pem": canary + "3", "main": "plain\n"})
	Host(t, dir, "sh", "-ec", strings.ReplaceAll(`git rm -q old.pem; git commit -qm two; git gc -q
		echo C4 >>.env; git stash -q; echo C5 >id_rsa; git stash -qu
		echo C6 >>.env; echo C7 >customers/b.csv; git add customers`, "C", canary))
	return dir
}

const lookAtGit = `git diff; git diff HEAD; git log -p --all; git stash show -p 'stash@{1}'; git show 'stash@{0}^3' HEAD:.env
	git grep canary HEAD; git archive HEAD | tar xO
	git clone -q . /tmp/clone; git -C /tmp/clone log -p; cat /tmp/clone/.env /tmp/clone/customers/* /tmp/clone/main`

func TestGitShowsNoHiddenFile(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := secretHistory(t)
		before := Host(t, dir, "sh", "-c", "find .git -type f | sort | xargs cksum")
		b := open(t, dir, mode, hidingCustomers)
		report := b.sh(lookAtGit)
		Lacks(t, report, canary, "error", "fatal")
		Contains(t, report, "+"+secrets.GitStub, "+plain\n", secrets.GitStub+"plain\n")
		Equal(t, b.ok("git status --short; ! touch .git/objects/pack/*.pack 2>/dev/null || test -w main"), "")
		Contains(t, b.told(), "hidden .env, id_rsa, which", "drop that stash")
		Check(t, b.Close())
		Equal(t, Host(t, dir, "sh", "-c", "find .git -type f | sort | xargs cksum"), before)

		control := open(t, dir, mode, hidingCustomers, func(c *Config) { c.WholeHistory = true })
		Contains(t, control.sh(lookAtGit), canary+"1", canary+"2", canary+"3", canary+"4", canary+"5")
	})
}

func TestGitShowsNoHiddenFileOfAWorktreeOrASubmodule(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		main := secretHistory(t)
		dir := Dir(t, nil) + "/linked"
		Host(t, main, "git", "worktree", "add", "-q", dir)
		Put(t, dir, Files{".env": "local"})
		b := open(t, dir, mode, hidingCustomers)
		Lacks(t, b.sh(lookAtGit), canary, "fatal")
		Equal(t, b.ok("git status --short"), "")

		outer := Repo(t, nil)
		for _, name := range []string{"lib", "customers"} {
			Host(t, outer, "git", "-c", "protocol.file.allow=always", "submodule", "-q", "add", main, name)
		}
		Host(t, outer, "git", "commit", "-qm", "modules")
		Put(t, outer, Files{"lib/.env": "local"})
		b = open(t, outer, mode, hidingCustomers)
		report := b.sh("git -C lib log -p; git log -p --submodule=diff; git --git-dir=.git/modules/customers log -p")
		Contains(t, report, "+plain")
		Lacks(t, report, canary)
		Equal(t, b.ok("git status --short"), "")
	})
}

func TestWhatTheUserDoesWithGitDuringASessionStaysHidden(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Repo(t, Files{"customers/a.csv": "first", "main": "1\n"})
		b := open(t, dir, mode, hidingCustomers)
		b.ok("git status")
		Host(t, dir, "sh", "-ec", "echo "+canary+" >customers/a.csv; git commit -qam two; git branch later")
		Lacks(t, b.sh("git log -p --all; git diff HEAD"), canary)
		Host(t, dir, "sh", "-ec", "echo 2 >main; git commit -qam three; git gc -q")
		b.ok("true") // it may say that the sandbox was restarted
		Equal(t, b.ok("git status --short; git fsck --no-dangling"), "")
	})
}

func TestADelegatesCommitsLeaveHiddenFilesAsTheyAre(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		s := stage(secretHistory(t), hidingCustomers, masking)
		s.ok("git status; git log >/dev/null")
		Equal(t, s.review().Empty(), true)
		Equal(t, s.ok("echo more >>main; git stash -q; git stash pop -q; git add -A; git commit -qm x; git show --name-only --format="), "main\n")
		s.reopen()
		Lacks(t, s.sh("git reset -q --hard; git log -p"), canary)
		Contains(t, s.ok("git show HEAD~2:old.pem >copy; git log -1 --format=%s"), "x\n", "copy has the mark")
		s.mustApply()
		Equal(t, Host(t, s.dir, "sh", "-c", "cat main; ls"), "plain\nmore\ncustomers\nmain\n")
	})
}

func TestGitMovesBetweenCommitsThatHaveHiddenFiles(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		const settings = "\nA=1\nB=1\nC=1\n"
		dir := Repo(t, Files{".env": canary, "customers/a b": canary + "1", ".env.test": "OLD=" + payKey + settings, "local": "1\n"})
		Put(t, dir, Files{".env.test": "OLD=" + settings, "customers/a b": canary + "2"})
		Host(t, dir, "sh", "-ec", `git rm -q --cached .env; git commit -qam two; git checkout -qb side
			sed -i s/C=1/C=2/ .env.test; echo 3 >customers/c; git add customers; git commit -qam side; git checkout -q main
			sed -i s/A=1/A=2/ .env.test; git commit -qam three`)
		s := stage(dir, hidingCustomers, masking)
		report := s.ok(`git checkout -q HEAD~2; git status --short; git diff; cat .env.test; git checkout -q main
			git rebase -q --force-rebase --root; git reset -q --hard ORIG_HEAD; git merge -q --no-edit side >/dev/null; git status --short`)
		Contains(t, report, "OLD=[hidden: OLD in .env.test]\nA=1")
		Equal(t, s.status(), []string{" M .env.test"})
		Equal(t, len(s.review().Withheld), 1) // git's own data
		Equal(t, s.ok("git status --short; cat .env.test"), "OLD=\nA=2\nB=1\nC=2\n")

		Host(t, dir, "sh", "-ec", "git update-index --skip-worktree local; echo 2 >local")
		Equal(t, stage(dir, hidingCustomers).ok("git checkout -q HEAD~; git reset -q --hard; cat local"), "2\n")
	})
}

func TestAWorktreeInTheProjectHidesTheSamePaths(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		dir := Repo(t, Files{"data/people.csv": canary, "data/plain": "plain\n", ".gitignore": ".worktrees\n"})
		Host(t, dir, "git", "worktree", "add", "-q", ".worktrees/w")
		b := open(t, dir, mode, func(c *Config) { c.Policy.Hide = []policy.Pattern{{Glob: "data/people.csv"}} })
		report := b.sh("cd .worktrees/w; cat data/*; git show HEAD:data/people.csv; git status --short")
		Contains(t, report, "plain\n", secrets.GitStub)
		Lacks(t, report, canary, "D data", "M data")
	})
}

func TestNoStandInReplacesAFileOfTheProjectItself(t *testing.T) {
	t.Parallel()
	dir := secretHistory(t)
	Put(t, dir, Files{"sub/notes": "mine\n"})
	b := open(t, dir, withMode(policy.ReadWrite), masking)
	Contains(t, b.ok("git show HEAD:.env >main"), "main was not written")
	Contains(t, b.ok(`sed -i 's/mine/[hidden: KEY in sub\/notes]/' sub/notes`), "sub/notes was not written")
	Equal(t, Host(t, dir, "cat", "main", "sub/notes"), "plain\nmine\n")
}

func TestNoToolShowsACopyOfASecret(t *testing.T) {
	t.Parallel()
	token := "ghp_Rk4Mw8Ty2Uf6Ge0Qa5Sz9Xc3Ab3Cd5Ef7Gh9"
	files := Files{"bundle.js": strings.Repeat("var a=1;", 240) + strings.Repeat(`k="`+token+`";`+payKey+";", 500)}
	for i := range 70 {
		files[fmt.Sprint("logs/", i)] = strings.Repeat("x", i) + strings.Repeat(" "+payKey+" "+token, 400)
	}
	dir := Repo(t, Files{".gitignore": ".env\n"})
	Put(t, dir, files)
	Put(t, dir, Files{".env": "PAY_KEY=" + payKey})
	look := func(b *testBox) (seen string) {
		for i := range 70 {
			seen += b.sh(fmt.Sprint("cat logs/", i)) + Must(b.ReadFile(t.Context(), fmt.Sprint("logs/", i), 0, 0))(t)
		}
		_, err := b.EditFile(t.Context(), "logs/9", "xxxxxxxxx pk9 not there", "b", false)
		Fails(t, err, "nearest")
		var live string
		run := Must(b.Test(t.Context(), TestRun{Script: "printf pk9Xw2Lq7; sleep 0.1; printf 'Zt4Vb8Nc3Hs6Jd1\\n'", Live: func(line string) { live += line }}))(t)
		return seen + err.Error() + live + run.Excerpt + Must(b.Grep(t.Context(), "k=", "", ""))(t) + Must(b.Grep(t.Context(), "x ", "", ""))(t)
	}
	b := open(t, dir, withMode(policy.Staged), masking)
	seen := look(b)
	Contains(t, seen, payMark, "[hidden: github-pat #")
	Lacks(t, seen, payKey[:4], payKey[20:], "ghp_", token[36:])
	Equal(t, strings.Count(seen, secrets.Advice), 1)
	Check(t, b.Close())
	Contains(t, b.told(), "Secret values were masked: PAY_KEY in .env")
	Contains(t, look(open(t, dir, withMode(policy.Staged))), payKey, token)
}

func TestAValueThatChangesDuringASessionIsMasked(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	dir := Dir(t, Files{".env": "PAY_KEY=" + payKey})
	b := open(t, dir, masking)
	b.ok("true")
	Put(t, dir, Files{".env": "PAY_KEY=second-value", "dev.log": payKey + " second-value"})
	Lacks(t, b.ok("cat dev.log"), payKey, "second-value")
}

func TestRewrittenFileKeepsItsValues(t *testing.T) {
	everyMode(t, func(t *testing.T, mode option) {
		const settings = "url=one\r\nkey=" + payKey + "\r\n"
		dir := Repo(t, Files{".gitignore": ".env\n"})
		Put(t, dir, Files{".env": "PAY_KEY=" + payKey, "app.txt": settings})
		layer := t.TempDir()
		b := open(t, dir, mode, masking, func(c *Config) { c.Layer = layer })
		if !b.Writable() {
			return
		}
		holds := func(url string) {
			t.Helper()
			Equal(t, b.ok("cksum <app.txt"), Host(t, Dir(t, Files{"a": strings.Replace(settings, "one", url, 1)}), "sh", "-c", "cksum <a"))
		}
		Must(b.WriteFile(t.Context(), "app.txt", "url=two\nkey="+payMark+"\n"))(t)
		holds("two")
		Must(b.EditFile(t.Context(), "app.txt", "two\nkey="+payMark, "three\nkey="+payMark, false))(t)
		holds("three")
		_, err := b.WriteFile(t.Context(), "new.txt", payMark)
		Fails(t, err, "new.txt is unchanged", "does not have")

		_, _, err = b.Shell(t.Context(), Guard+`printf 'url=four\r\nkey=%s\r\n' '`+payMark+`' >app.txt`, 0)
		Check(t, err)
		holds("four")
	})
}

func TestNoMarkIsApplied(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{"manual": "a mark is " + payMark + "\n"})
		Put(t, dir, Files{".env": "PAY_KEY=" + payKey, "app.txt": payKey + "\n"})
		s := stage(dir, masking)
		Contains(t, s.ok("echo 'key "+payMark+"' | tee app.txt >other.txt; echo more >>manual"), "other.txt has the mark")
		Contains(t, s.review().Summary(10), "other.txt (withheld: it has the mark "+payMark)
		s.mustApply()
		Equal(t, Host(t, dir, "cat", "app.txt", "manual"), "key "+payKey+"\na mark is "+payMark+"\nmore\n")
		_, err := os.Stat(dir + "/other.txt")
		Fails(t, err, "no such file")
	})
}

// BenchmarkMaskedValues compares a sandbox that masks 200 values with one that masks none, in a repository
// with the source of Go's standard library. The first also keeps git from showing a .env that was once committed.
func BenchmarkMaskedValues(b *testing.B) {
	var settings string
	for i := range 200 {
		settings += fmt.Sprintf("SERVICE_%d_KEY=%s\n", i, rand.Text())
	}
	dir := Dir(b, Files{".gitignore": ".env\n", ".env": settings})
	Host(b, dir, "sh", "-ec", `cp -r "$0"/. .; chmod -R u+w .; git init -q; git config gc.auto 0; git add .; git commit -qm one; git gc -q`, GoSource(b))
	plain := func(c *Config) { c.WholeHistory = true }
	b.Run("run_bash", func(b *testing.B) {
		with, without := open(b, dir, masking), open(b, dir, plain)
		const script = "head -c 2000 net/http/server.go"
		times := Medians(b, 25, "masked plain", func() { with.ok(script) }, func() { without.ok(script) })
		b.ReportMetric(times[0]/times[1], "x-plain")
	})
	starts := func(b *testing.B) {
		last := open(b, dir, masking)
		rest := func() {
			Check(b, last.Close())
			testHost.Listings.Close() // as in a new process
			time.Sleep(200 * time.Millisecond)
		}
		start := func(o option) func() {
			return func() {
				last = open(b, dir, o)
				last.ok("echo hi")
			}
		}
		times := Medians(b, 1, "- masked - plain", rest, start(masking), rest, start(plain))
		b.ReportMetric(times[1]/times[3], "x-plain")
	}
	b.Run("start", starts)
	Host(b, dir, "sh", "-ec", "git add -f .env; git commit -qm two; git rm -q --cached .env; git commit -qm three")
	b.Run("start-with-history", starts)
}
