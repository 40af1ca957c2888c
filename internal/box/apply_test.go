package box

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/workspace"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func (s *staged) summary() string { return s.review().Summary(100) + "\n" }

func (s *staged) show(paths ...string) {
	Check(s.t, s.layer.MarkShown(s.review(paths...).Revision, paths...))
}

func perm(t T, file string) fs.FileMode { return Must(os.Stat(file))(t).Mode().Perm() }

func TestHalfAMoveIsNotApplied(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		files := Files{".gitignore": "build/\n", ".vscode/old.json": "{}\n", "target": "target\n", "deleted": "deleted\n"}
		moved := []string{"draft.md", "settings.json", "over.json", "docs/a", "docs/sub/b", "edited", "twice", "copied", "shut", "secret"}
		for _, name := range append(moved, "source") {
			files[name] = strings.ReplaceAll(tenLines, "\n", " "+name+"\n")
		}
		files["docs/__init__.py"] = ""
		dir := Dir(t, files)
		Put(t, dir, Files{".env": canary})
		before := snapshot(t, dir)
		s := stage(dir)
		s.ok("mkdir build; mv draft.md docs build/; mv settings.json .vscode/; mv over.json .vscode/old.json; mv twice between; mv source target")
		s.ok("mv edited build/other; echo more >> build/other; mv between build/; cp copied build/c; rm copied deleted; mv shut closed; chmod 0 closed; mv secret .env")
		for range 2 {
			for _, name := range moved {
				Contains(t, s.summary(), "!! "+name+" (withheld: it was moved to ")
			}
			s.reopen()
			s.ok("true")
			if s.workspace.Choice().Kind != workspace.OverlayKind {
				moved = moved[:len(moved)-2] // a copy loses what cannot be read, and with it the move
			}
		}
		Check(t, s.apply("source", "deleted"))
		delete(before, "deleted")
		Equal(t, snapshot(t, dir), before)
		s.mustApply()
		before["target"] = before["source"]
		delete(before, "source")
		Equal(t, snapshot(t, dir), before)
	})
}

func TestEarlierCopyMakesAMoveOnlyOfUncommittedWork(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".gitignore": "build/\n", "asset": "an asset\n"})
		Put(t, dir, Files{"draft": "the only draft\n"})
		s := stage(dir)
		s.ok("mkdir build; cp asset draft build/; sleep 0.1")
		s.ok("rm asset draft")
		Contains(t, s.summary(), " D asset\n", "!! draft (withheld: it was moved to build/draft")
	})
}

func TestDiscardedWorkIsFlagged(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{"edited": tenLines, "indexed": tenLines, "shortened": tenLines, "kept": tenLines, "clean": "c\n", "gone": "g\n"})
		Put(t, dir, Files{"edited": tenLines + "mine\n", "indexed": tenLines + "added\n", "shortened": "1\n", "untracked": "u\n", "kept": tenLines + "stays\n", "draft": "d\n"})
		Host(t, dir, "git", "add", "indexed")
		s := stage(dir)
		s.ok("cp kept draft /tmp; git stash -qu; cp /tmp/kept .; cp /tmp/draft final; sed -i 1d kept clean; rm gone")
		const flag = " (check: discards uncommitted work)\n"
		Contains(t, s.summary(), "uncommitted work discarded in 4 files", " M edited"+flag, " M indexed"+flag, " M shortened"+flag, " D untracked"+flag,
			" M kept\n", " M clean\n", " D gone\n", "R  draft -> final\n")
		result := Must(s.layer.Apply(nil, ""))(t)
		Equal(t, result.Discarded, []wire.Path{"edited", "indexed", "shortened", "untracked"})
	})
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".gitignore": "lib/\ndeps/\n"})
		s := stage(dir)
		s.ok("echo deps/ > .gitignore; mkdir -p lib deps shut/in; echo u > lib/util.py; touch deps/{1..20}; echo f > shut/in/f; chmod 0 shut/in shut")
		Contains(t, s.summary(), "21 ignored files left out", "!! lib/util.py (withheld: the project's own rules still ignore it", "!! deps/ (ignored)", "?? shut/in/f")
		Fails(t, s.apply("lib/util.py"), "ignore rules leave it out")
		s.between(s.mustApply)
		s.ok("true")
		Equal(t, s.status(), []string{"?? lib/util.py"})
	})
}

func TestTrackedFileThatARuleMatchesIsApplied(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".gitignore": "*.gen\n"})
		Put(t, dir, Files{"kept.gen": "k\n"})
		Host(t, dir, "git", "-c", "protocol.file.allow=always", "submodule", "add", Repo(t, Files{"in.gen": "i\n"}), "module")
		Host(t, dir, "sh", "-ec", "git add -f kept.gen; git commit -qm more; git update-index --split-index")
		s := stage(dir)
		s.ok("echo x | tee -a kept.gen new.gen module/in.gen module/new.gen")
		Equal(t, s.status(), []string{" M kept.gen", " M module/in.gen", "?? module/new.gen"})
	})
}

func TestGitHasTheUsersLineEndingsAndLFS(t *testing.T) {
	// Not parallel: it writes the settings in the tests' home directory.
	home := os.Getenv("HOME")
	Put(t, home, Files{".config/git/ignore": ".DS_Store\n", ".gitconfig": "[core]\nautocrlf = true\n[credential]\nhelper = " + canary + "\n"})
	t.Cleanup(func() { Host(t, home, "rm", "-r", ".gitconfig", ".config/git") })
	Host(t, home, "git", "lfs", "install", "--skip-repo")
	files := Files{".gitattributes": "*.png filter=lfs -text\r\n", "picture.png": "\x89PNG\x00picture", "notes": "one\r\ntwo\r\n"}
	for _, method := range stagings() {
		dir := Repo(t, files)
		Host(t, dir, "rm", "-r", ".git/hooks") // they call the real git-lfs
		Put(t, dir, Files{".DS_Store": "x"})
		s := openStaged(t, dir, method)
		Equal(t, s.ok("git status --short; touch -d @1 *; git status --short; git checkout -q -- .; git clean -qfd"), "")
		Equal(t, s.ok("echo x >> picture.png; git stash -q; git stash pop -q; tail -c 9 picture.png; rm picture.png notes; git checkout -q -- ."), "picturex\n")
		Equal(t, s.status(), nil)
		Lacks(t, s.ok("git config --list; git show HEAD:picture.png > picture.png"), canary)
		Contains(t, s.summary(), "!! picture.png (withheld: a pointer of Git LFS")
	}
}

func TestMovedFilesKeepTheirPermissions(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Dir(t, Files{"token": "t\n", "shared": "s\n", "private/f": "f\n", "rewritten": "r\n", "source": "o\n", "target": "x\n"})
		Host(t, dir, "sh", "-ec", "chmod 600 token rewritten source; chmod 640 shared; chmod 700 private")
		s := stage(dir)
		s.ok("for name in token shared private rewritten; do mv $name $name.2; done; echo other > rewritten.2; mv source target")
		s.reopen()
		s.ok("true")
		s.mustApply()
		for name, want := range map[string]fs.FileMode{"token.2": 0o600, "shared.2": 0o640, "private.2": 0o700, "rewritten.2": 0o600, "target": 0o600} {
			Equal(t, perm(t, dir+"/"+name), want)
		}
		Must(s.layer.Undo())(t)
		Equal(t, Host(t, dir, "stat", "-c", "%a", "token", "shared", "private"), "600\n640\n700\n")
	})
}

func TestUndo(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Dir(t, Files{"edited": tenLines, "gone/f": "f\n", "old": "o\n", "second": "s\n"})
		original := snapshot(t, dir)
		s := stage(dir)
		s.ok("sed -i s/5/five/ edited; rm -r gone; mv old renamed; echo a > added")
		staged := s.status()
		s.between(s.mustApply)
		s.ok("echo x >> second")
		s.between(s.mustApply)
		Equal(t, Must(s.layer.Undo())(t), []wire.Path{"second"})

		s.user("echo mine >> added; echo mine >> edited")
		before := snapshot(t, dir)
		_, err := s.layer.Undo()
		Fails(t, err, "nothing was undone", "added: it changed in the project", " was gone/f")
		Equal(t, snapshot(t, dir), before)

		s.user("echo a > added")
		Must(s.layer.Undo())(t)
		original["edited"] += "mine\n"
		Equal(t, snapshot(t, dir), original)
		Equal(t, s.status(), append(staged, " M second"))
		_, err = s.layer.Undo()
		Fails(t, err, "nothing to undo")
		s.mustApply()
		before["added"] = "a\n"
		before["second"] = "s\nx\n"
		Equal(t, snapshot(t, dir), before)
	})
}

func TestEachFileIsAppliedAsItWasShown(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		s := stage(Dir(t, Files{"old": tenLines}))
		s.ok("echo 1 | tee a z; mv old new")
		s.show("a", "new")
		s.ok("echo unseen > a; rm new")
		s.show("z")
		Fails(t, s.apply(), "stale", "again: a, old")
		_, err := s.layer.Apply(nil, s.review().Revision)
		Fails(t, err, "stale")
		Check(t, s.layer.MarkShownInPart(s.review().Revision))
		Fails(t, s.apply("a"), "stale")
		Check(t, s.apply("z"))
		s.show("a", "old")
		s.mustApply()
		Equal(t, snapshot(t, s.dir), Files{"a": "unseen\n", "z": "1\n"})
	})
}

func TestCodeCannotHideFromTheReviewer(t *testing.T) {
	t.Parallel()
	s := openStaged(t, Dir(t, Files{"app.py": "pass\n", "run.js": "1\n"}), "")
	s.ok(`printf '# caf\xe9\nimport os\n' >> app.py; head -c 100 /dev/zero >> run.js`)
	Contains(t, s.review().Diff(), "+# caf\xe9\n+import os\n")
	Contains(t, s.summary(), "app.py (check: bytes that are not UTF-8", "run.js (check: binary content where text is expected")
}

func TestWhatProtectedPathsLeadToStays(t *testing.T) {
	t.Parallel()
	const writes = "conf/mcp.json shared/settings.json deep/target hooks/pre-push team.gitconfig scripts/check mirror/hooks/update lefthook.yml"
	for _, mode := range []policy.Mode{policy.Staged, policy.ReadWrite} {
		dir := Repo(t, Files{"conf/mcp.json": "", "shared/notes": "", "deep/target": "", "deep/.vscode/x": "", "hooks/readme": "", "team.gitconfig": "", "scripts/check": ""})
		Host(t, dir, "sh", "-ec", `ln -s conf/mcp.json .mcp.json; ln -s shared .claude; ln -s ../target deep/.vscode/tasks.json; git init -q --bare mirror
			ln -s ../../scripts/check .git/hooks/pre-commit; git config core.hooksPath hooks
			git config include.path ../team.gitconfig; git config --add include.path ../missing/team`)
		want := snapshot(t, dir)
		want["scripts/other"] = "x\n"
		const script = "set +e; for f in " + writes + " scripts/other; do echo x > $f; done; ln -s scripts missing"
		if mode == policy.Staged {
			s := openStaged(t, dir, "")
			s.ok(script + "; git init -q --bare planted; rm -r planted/{description,info}")
			s.mustApply()
		} else {
			open(t, dir, withMode(mode)).ok(script)
		}
		Equal(t, snapshot(t, dir), want)
	}
}
