package land

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func (w *world) isSound() {
	w.t.Helper()
	Equal(w.t, w.git("fsck --strict --no-dangling --no-progress"), "")
}

func TestABranchLeavesAllElseAlone(t *testing.T) {
	w := newWorld(t, Files{"list": numbered(nil), "a.b": "1\n", "a/gone": "1\n", "a0": "1\n"})
	Put(t, w.dir, Files{"list": numbered(map[int]string{15: "mine"}), "untracked": "mine\n", "a0": "staged\n"})
	w.git("add a0")
	w.stage("top", Files{"list": numbered(map[int]string{2: "top", 15: "mine"}), "a/gone": ""})
	w.stage("new", Files{"a/x/y": "new\n"})
	index, files := Must(os.ReadFile(w.dir+"/.git/index"))(t), filesIn(w.dir)

	landing := w.lands(onto("fix/it", "top", "new"), 1)
	Equal(t, Must(os.ReadFile(w.dir+"/.git/index"))(t), index)
	Equal(t, filesIn(w.dir), files)
	Equal(t, w.on("fix/it"), Files{"list": numbered(map[int]string{2: "top"}), "a.b": "1\n", "a/x/y": "new\n", "a0": "1\n"})
	Equal(t, w.git("rev-parse fix/it fix/it~ fix/it~2"), landing.Landed[1].Commit+"\n"+landing.Landed[0].Commit+"\n"+w.git("rev-parse HEAD"))
	Contains(t, w.git("log -1 --format='%an <%ae>%n%B' fix/it"), "Test <test@example.com>\nDo new\n\n", "Verdict: passed, all is well", checkedLabel)
	w.isSound()

	w.git("pack-refs --all")
	Must(w.Undo(t.Context(), "top"))(t)
	Equal(t, w.git("log --format=%s --name-only main..fix/it"), "Do new\n\na/x/y\n")
	Lacks(t, w.git("log -1 fix/it"), checkedLabel)
	Must(w.Undo(t.Context(), "new"))(t)
	Equal(t, w.git("branch"), "* main\n")
	w.git("branch fix")
	w.isSound()
	w.lands(of("top", "new"), 1)
}

func TestABranchIsCheckedWithoutTheUncommittedWork(t *testing.T) {
	for _, uncommitted := range []Files{{"lib": "def old\ndef mine\n"}, {"untracked": "def mine\n"}} {
		w := newWorld(t, Files{"lib": "def old\n"})
		Put(t, w.dir, uncommitted)
		w.stage("s", Files{"app": "use mine\n"})
		w.refuses(onto("b", "s"), "breaks test_all.py::mine")
		w.git("add -A; git commit -qm mine")
		w.lands(onto("b", "s"), 1)
	}
}

func TestUncommittedWorkNeverGetsIntoACommit(t *testing.T) {
	w := newWorld(t, Files{"list": numbered(nil)})
	Put(t, w.dir, Files{"list": numbered(map[int]string{2: "mine"}), "draft": numbered(nil) + "private\n"})
	w.stage("overlaps", Files{"list": numbered(map[int]string{2: "mine, edited"})})
	w.stage("edits", Files{"draft": numbered(nil) + "private\nmore\n"})
	w.stage("moves", Files{"draft": "", "moved": numbered(nil) + "private\n"})
	for _, id := range []string{"overlaps", "edits", "moves"} {
		w.refuses(onto("b", id), "not committed")
		Equal(t, w.land(onto("b", id)).Refused[0].CanBeRepaired, false)
	}
}

func TestWhichBranchesTakeACommit(t *testing.T) {
	w := clashing(t)
	w.git("branch other $(git commit-tree -m other -p HEAD HEAD^{tree}); git branch a/b; git worktree add -q " + t.TempDir() + " -b there")
	w.git("update-ref refs/remotes/origin/main HEAD")
	for name, reason := range map[string]string{
		"origin/main": "a remote's branch",
		"main":        "checked out", "there": "checked out", "other": "did not make", "a": "beside a/b", "a/b/c": "beside", "MAIN": "beside main",
		"two words": "not a name", "../x": "not a name", "x.lock": "not a name", "-x": "not a name", "HEAD": "not a name", "x/": "not a name",
	} {
		w.refuses(onto(name, "top"), reason)
	}
	request := onto("a/b", "top")
	request.Message = "My own words"
	w.lands(request, 0)
	w.lands(onto("a/b", "end"), 1)
	Equal(t, w.git("log -1 --format=%B a/b~"), "My own words\n\n")
	Must(w.Undo(t.Context(), "top", "end"))(t)
	Equal(t, w.git("rev-parse a/b"), w.git("rev-parse main"))

	w.lands(onto("b", "top"), 0)
	w.git("branch -f b $(git commit-tree -m mine -p b b^{tree})")
	_, err := w.Undo(t.Context(), "top")
	Fails(t, err, "nothing was undone", "git revert")
	w.git("branch -D b")
	Contains(t, w.lands(onto("b", "top"), 0).Notices[0], "have gone to the branch b", "An undo stages them again")
	Equal(t, Must(w.Undo(t.Context(), "top"))(t)[0].Paths, []wire.Path{"list"})
}

func TestACommitThatWasMergedIsNotUndone(t *testing.T) {
	for _, merge := range []string{"merge -q b", "merge -q --no-ff -m merged b; git branch -d b"} {
		w := clashing(t)
		commit := w.lands(onto("b", "top"), 0).Landed[0].Commit
		w.git(merge)
		before := w.all()
		_, err := w.Undo(t.Context(), "top")
		Fails(t, err, "nothing was undone", "git revert "+commit[:12])
		Equal(t, w.all(), before)
	}
}

func TestFilesThatGitConvertsWithAProgramAreRefusedByName(t *testing.T) {
	w := newWorld(t, Files{".gitattributes": "[attr]big filter=lfs -text\n*.bin big\n\"with space\" ident\nsub/*.txt filter=run\n"})
	w.git("config filter.run.clean 'touch ran'; git init -q nested; mkdir -p .git/hooks; for hook in reference-transaction pre-commit post-commit; do " +
		`printf '#!/bin/sh\ntouch ran\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`)
	for i, file := range [][2]string{{"d/a.bin", "filter=lfs"}, {"with space", "ident"}, {"sub/a.txt", "filter=run"}, {"nested/f", "repository of its own"}} {
		w.stage(fmt.Sprint(i), Files{file[0]: "content\n"})
		w.refuses(onto("b", fmt.Sprint(i)), patch.Quote(file[0])+": ", file[1])
	}
	Put(t, w.dir, Files{".gitignore": "/private\n", "private/x": "x\n"})
	w.stageIn(w.dir+"/private", "ignored", Files{"f": "content\n"})
	w.refuses(onto("b", "ignored"), "ignore rules leave it out")
	w.stage("plain", Files{"a.txt": "content\n"})
	w.lands(onto("b", "plain"), 1)
	Equal(t, fsinfo.Exists(w.dir+"/ran"), false)
}

// TestACommitHasWhatGitAddWouldStore compares with git itself, for each setting that converts line endings.
func TestACommitHasWhatGitAddWouldStore(t *testing.T) {
	for _, attribute := range []string{"diff", "text", "text=auto", "-text", "binary", "eol=crlf", "text=auto eol=crlf"} {
		for _, autoCRLF := range []string{"false", "true", "input"} {
			w := newWorld(t, Files{"lf": "a\nb\n", "crlf": "a\r\nb\r\n"})
			Put(t, w.dir, Files{".gitattributes": "* " + attribute + "\n"})
			w.git("add .gitattributes; git commit -qm attributes; git config core.autocrlf " + autoCRLF + "; rm lf; git checkout -q lf")
			files := Files{"lf": filesIn(w.dir)["lf"] + "c\r\n", "crlf": "a\r\nb\r\nc\r\n", "new": "x\r\ny\n", "binary": "\x00\r\n", "mac": "a\rb\r\n"}
			if attribute == "text" || attribute == "eol=crlf" {
				delete(files, "crlf") // git has it as changed before anybody has touched it
			}
			w.stage("s", files)
			Check(t, w.land(onto("b", "s")).Err())
			Put(t, w.dir, files)
			w.git("add " + strings.Join(slices.Collect(maps.Keys(files)), " "))
			Equal(t, attribute+autoCRLF+w.git("rev-parse b^{tree}"), attribute+autoCRLF+w.git("write-tree"))
		}
	}
}

func TestADirectoryThatCannotBeReadIsNotDroppedFromTheCommit(t *testing.T) {
	w := newWorld(t, Files{"d/a": "1\n", "d/b": "2\n"})
	w.stage("s", Files{"d/a": "3\n"})
	tree := strings.TrimSpace(w.git("rev-parse HEAD:d"))
	Check(t, os.Remove(filepath.Join(w.dir, ".git/objects", tree[:2], tree[2:])))
	w.refuses(onto("b", "s"), "cannot be read from git")
}

func TestBranchesInOtherKindsOfRepository(t *testing.T) {
	for name, make := range map[string]func(dir string) string{
		"sha256": func(dir string) string {
			Host(t, dir, "sh", "-ec", "git init -q --object-format=sha256; git add -A; git commit -qm first; git gc -q")
			return dir
		},
		"worktree": func(dir string) string {
			linked := filepath.Join(Dir(t, nil), "linked")
			Host(t, dir, "sh", "-ec", "git init -q; git add -A; git commit -qm first; git worktree add -q --detach "+linked)
			return linked
		},
	} {
		w := openWorld(t, make(Dir(t, Files{"d/f": "1\n"})), t.TempDir(), t.TempDir())
		w.stageIn(w.dir+"/d", name, Files{"f": "2\n"})
		w.lands(onto("b", name), 0)
		Equal(t, w.on("b"), Files{"d/f": "2\n"})
		w.isSound()
	}
}

func TestABranchInAReftable(t *testing.T) {
	dir := Dir(t, Files{"f": "1\n"})
	RecentGit(t, dir, "git init -q --ref-format=reftable; git add -A; git commit -qm first")
	w := openWorld(t, dir, t.TempDir(), t.TempDir())
	w.stage("a", Files{"f": "2\n"})
	w.stage("b", Files{"g": "3\n"})
	w.lands(onto("kept", "a"), 0)
	w.lands(onto("gone", "b"), 0)
	Must(w.Undo(t.Context(), "b"))(t)
	RecentGit(t, dir, "git fsck --strict; git pack-refs --all; git branch later; (git branch; git show kept:f) > seen")
	Equal(t, filesIn(dir)["seen"], "  kept\n  later\n* main\n2\n")
}

func TestAMessageHasNoKey(t *testing.T) {
	const key = "invented-9f8e7d6c5b4a3210"
	w := newWorld(t, Files{".gitignore": ".env\n"})
	Put(t, w.dir, Files{".env": "PAY_KEY=" + key + "\n"})
	w.stage(key, Files{"f": "1\n"})
	w.lands(onto("b", key), 0)
	Contains(t, w.git("log -1 b"), "Do [hidden: PAY_KEY")
	Lacks(t, w.git("log -1 b"), key)
	w.stage("own", Files{"g": "1\n"})
	request := onto("c", "own")
	request.Message = "Rotate " + key
	w.land(request)
	Contains(t, w.git("log -1 c"), "Rotate [hidden: PAY_KEY")
}

func TestAKeyIsRefusedAlsoInAFileThatAnotherSessionChanges(t *testing.T) {
	const key = "invented-9f8e7d6c5b4a3210"
	w := newWorld(t, Files{".gitignore": ".env\n", "list": numbered(nil)})
	Put(t, w.dir, Files{".env": "PAY_KEY=" + key + "\n"})
	w.stage("top", Files{"list": numbered(map[int]string{2: "top"})})
	w.stage("copy", Files{"list": numbered(map[int]string{29: key})})
	Fails(t, w.land(onto("b", "top", "copy")).Err(), "list: it would commit the value of PAY_KEY")
	Equal(t, w.on("b")["list"], numbered(map[int]string{2: "top"}))
}

func TestACommitGetsNoKey(t *testing.T) {
	const key = "invented-9f8e7d6c5b4a3210"
	w := newWorld(t, Files{".gitignore": ".env\n", "list": numbered(nil), "plain": "1\n"})
	Put(t, w.dir, Files{".env": "PAY_KEY=" + key + "\nPORT=3000\n", "list": numbered(map[int]string{15: key}), "local": key + "\n"})
	w.stage("copy", Files{"conf.py": "KEY = '" + key + "'\n"})
	w.stage("named", Files{".env.local": "TOKEN=typed-in-a-shell-123\n"})
	w.stage("uncommitted", Files{"local": key + "\nmore\n"})
	w.stage("beside", Files{"list": numbered(map[int]string{2: "top", 15: key}), "plain": "PORT=3000\n", ".env.example": "PAY_KEY=\n"})
	w.stage("twice", Files{"list": numbered(map[int]string{2: key, 15: key})})
	w.refuses(onto("b", "twice"), "list: it would commit")
	w.refuses(onto("b", "copy"), "conf.py: it would commit the value of PAY_KEY in .env")
	w.refuses(onto("b", "named"), ".env.local: a file of that name is hidden")
	w.refuses(onto("b", "uncommitted"), "not committed")
	Check(t, w.land(onto("b", "beside")).Err())
	Lacks(t, w.git("log -p b"), key)
	Contains(t, strings.Join(w.land(of("copy")).Notices, "\n"), "conf.py now has the value of PAY_KEY in .env")
}

func TestSubjects(t *testing.T) {
	Equal(t, describeTask("Fix it.\r\n"), []string{"Fix it"})
	Equal(t, describeTask("# Fix  it\n\nNow."), []string{"Fix it", "# Fix  it\n\nNow."})
	Equal(t, describeTask("Fix a.go. Then test.")[0], "Fix a.go")
	Equal(t, len(describeTask(strings.Repeat("word ", 50))[0]) <= maxSubject, true)
}

func TestACommitClaimsNoVerdictOfOtherChanges(t *testing.T) {
	w := newWorld(t, Files{"a": "1\n"})
	w.stage("edited", Files{"b": "2\n"})
	w.write("edited", Files{"b": "3\n"})
	w.stage("part", Files{"c": "2\n", "d": "2\n"})
	part := onto("second", "part")
	part.Sessions[0].Paths = []string{"c"}
	for _, request := range []Request{onto("first", "edited"), part} {
		w.lands(request, 1)
		Contains(t, w.git("log -1 "+request.Branch), "Verdict: passed (stale)")
	}
}
