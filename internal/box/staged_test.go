package box

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// A staged is one layer on one project, with the sandbox that has it now.
type staged struct {
	*testBox
	dir     string
	layer   changes.Layer
	options []option
}

// everyStaging holds each kind of workspace to the same behaviour.
func everyStaging(t *testing.T, test func(t *testing.T, stage func(dir string, options ...option) *staged)) {
	t.Parallel()
	for _, method := range stagings() {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			test(t, func(dir string, options ...option) *staged { return openStaged(t, dir, method, options...) })
		})
	}
}

// oddName has the characters that an overlay's options must escape, where the engine can take them.
func oddName() string {
	if onPodman() {
		return "odd name"
	}
	return "o,d:d name"
}

func openStaged(t testing.TB, dir, method string, options ...option) *staged {
	s := &staged{dir: dir, layer: changes.At(testHost.Env, filepath.Join(t.TempDir(), oddName()))}
	s.options = append(slices.Clip(options), withKind(method), func(c *Config) { c.Policy.Mode, c.Layer = policy.Staged, s.layer.Dir })
	s.testBox = open(t, dir, s.options...)
	return s
}

func (s *staged) reopen() {
	Check(s.t, s.Close())
	s.testBox = open(s.t, s.dir, s.options...)
}

func (s *staged) review(paths ...string) changes.Review { return Must(s.layer.Review(paths))(s.t) }

func (s *staged) status() (lines []string) {
	for _, change := range s.review().Files {
		lines = append(lines, change.Porcelain())
	}
	return lines
}

func (s *staged) apply(paths ...string) error {
	_, err := s.layer.Apply(paths, "")
	return err
}

// snapshot returns every file outside .git, with a mark for executables and symlinks.
func snapshot(t T, dir string) Files {
	files := Files{}
	Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case err != nil:
			return err
		case strings.HasPrefix(name, ".git/") || info.IsDir():
		case info.Mode()&fs.ModeSymlink != 0:
			files[name] = "-> " + Must(os.Readlink(path))(t)
		case info.Mode()&0o100 != 0:
			files[name] = "* " + string(Must(os.ReadFile(path))(t))
		default:
			files[name] = string(Must(os.ReadFile(path))(t))
		}
		return nil
	}))
	return files
}

const tenLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func TestEveryKindOfChange(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		files := Files{"edit": tenLines, "gone": "g\n", "old/a": "a\n", "old/sub/b": "b\n", "tool": "t\n", "moved": "m\n" + tenLines, "blob": "\x00\x01",
			"swap": "file\n", "dir/x": "x\n", "link": "was a file\n", "same": "s\n", "latin": "caf\xe9\n", "redo/one": "one\n", "redo/two": "two\n"}
		dir, twin := filepath.Join(Dir(t, nil), oddName()), Dir(t, files) // no git
		Put(t, dir, files)
		before, s := snapshot(t, dir), stage(dir)
		s.ok(`sed -i s/5/five/ edit; rm gone; mv old new; chmod +x tool; mv moved renamed; echo more >> renamed; printf '\0\2' >> blob; echo x >> latin
			rm swap; mkdir swap; echo inside > swap/f; rm -r dir; echo now a file > dir; ln -sf edit link; touch same; : > empty
			rm -r redo; mkdir redo; echo one > redo/one; printf odd > $'sp ace "q" \n\xff é'; echo 1 > temporary; rm temporary`)
		Equal(t, snapshot(t, dir), before)
		Equal(t, s.status(), []string{" M blob", "?? dir", " D dir/x", " M edit", "?? empty", " D gone", " M latin", " M link", "R  old/a -> new/a", "R  old/sub/b -> new/sub/b",
			" D redo/two", "R  moved -> renamed", `?? "sp ace \"q\" \012\377 \303\251"`, " D swap", "?? swap/f", " M tool"})
		Contains(t, s.review("edit").Diff(), "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n")

		review := s.review()
		Host(t, twin, "git", "apply", Dir(t, Files{"p": review.Diff()})+"/p")
		Must(s.layer.Apply(nil, review.Revision))(t)
		Equal(t, snapshot(t, dir), snapshot(t, twin))
		Equal(t, snapshot(t, dir)["tool"]+snapshot(t, dir)["link"], "* t\n-> edit")
		Must(s.layer.Apply(nil, review.Revision))(t)
		Equal(t, s.review().Empty(), true)
	})
}

func TestBuildsAndGitWorkInside(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		main := Repo(t, Files{"src/a.py": "print('built')\n", "Makefile": "out/a:\n\tmkdir -p out; python3 src/a.py > $@; cat deps/lib >> $@\n", ".gitignore": "out/\ndeps/\n*.gen\n"})
		Put(t, main, Files{"kept.gen": "tracked\n"})
		Host(t, main, "sh", "-c", "git add -f kept.gen && git commit -qm second")
		worktree := Dir(t, nil) + "/w"
		Host(t, main, "git", "worktree", "add", "-b", "side", worktree)
		for _, dir := range []string{main, worktree} {
			Put(t, dir, Files{"deps/lib": "ignored input\n", "uncommitted": "mine\n"})
			s := stage(dir)
			Equal(t, s.ok("make -s; cat out/a; grep CapEff /proc/self/status"), "built\nignored input\nCapEff:\t0000000000000000\n")
			move := "git mv src lib"
			if rootless() {
				Contains(t, s.sh(move), "cross-device", "use mv")
				move = "mv src lib; git add lib"
			}
			Equal(t, s.ok("echo x >> kept.gen; git stash -q; git status --short; git stash pop -q; "+move+"; git commit -qam third; echo 1 > new.gen"), "?? uncommitted\n")
			s.ok("echo sneaked > sneaked; echo sneaked > .gitignore")
			s.reopen()
			Equal(t, s.ok("git log -1 --format=%s; cat out/a | wc -l"), "third\n2\n")
			Equal(t, s.status(), []string{" M .gitignore", " M kept.gen", "R  src/a.py -> lib/a.py", "?? sneaked"})
			Equal(t, s.review().Ignored, 2)
			Equal(t, Host(t, dir, "git", "log", "-1", "--format=%s"), "second\n")
		}
	})
}

func TestUsersEditsAreNeitherShownNorLost(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{"later": tenLines, "clash": tenLines, "first": tenLines, "theirs": "t\n", "deleted": "d\n", "d/f": "f\n"})
		Put(t, dir, Files{"later": "uncommitted\n" + tenLines})
		s := stage(dir)
		s.ok("cat first deleted theirs; sed -i s/9/nine/ later clash; rm -r d")
		Put(t, dir, Files{"later": "mine\n" + tenLines, "clash": strings.Replace(tenLines, "9", "IX", 1), "saved": "mine\n" + tenLines, "theirs": "mine\n", "d/new": "mine\n"})
		Check(t, errors.Join(os.Rename(dir+"/saved", dir+"/first"), os.Remove(dir+"/deleted")))
		s.ok("sed -i s/9/nine/ first; echo more >> deleted")
		s.reopen()
		s.ok("echo 11 >> later")
		want := []string{" M clash", " D d/f", "UU deleted", "UU first", " M later"}
		conflicts := []string{"nothing was applied", "clash: the delegate's edits overlap", "deleted: ", "first: it changed in the project"}
		// Only a mirror still has the versions that the user had replaced before the delegate touched them.
		if s.workspace.Choice().Kind == workspace.MirrorKind {
			want, conflicts = []string{" M clash", " D d/f", " M deleted", " M first", " M later"}, conflicts[:3]
		}
		Equal(t, s.status(), want)
		Lacks(t, s.review().Diff(), "mine", "uncommitted")

		before := snapshot(t, dir)
		Fails(t, s.apply(), conflicts...)
		Fails(t, s.apply("latter"), `no change at "latter"`)
		Equal(t, snapshot(t, dir), before)
		Check(t, s.apply("later", dir+"/d"))
		before["later"] = "mine\n" + strings.Replace(tenLines, "9", "nine", 1) + "11\n"
		delete(before, "d/f")
		Equal(t, snapshot(t, dir), before)

		s.ok("echo 12 >> later")
		Contains(t, s.review("later").Diff(), " 11\n+12\n")
		Check(t, s.apply("later"))
		Equal(t, snapshot(t, dir)["later"], before["later"]+"12\n")
	})
}

func TestWithheldAndFlagged(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".vscode/tasks.json": "{}", "a_test.go": "t", "Makefile": "m", "conf/plain": "p"})
		outside := Dir(t, nil)
		Put(t, dir, Files{".env": canary, "conf/server.key": canary})
		Check(t, os.Symlink(outside, dir+"/mine"))
		s := stage(dir)
		Lacks(t, s.sh("cat .env; mv conf moved; cat moved/server.key; grep -r canary ."), canary)
		s.ok(`echo x > .env; echo x > .git/hooks/pre-commit; rm -r .vscode; mkdir -p deep/.GitHub/Workflows sub; echo x > deep/.GitHub/Workflows/ci.yml
			echo x > sub/.Envrc; echo x > '.mcp.json. '; ln -s /etc abs; ln -s ../.. sub/up; ln -s . here; ln -s here/.. chain; ln -s mine/f through; ln -s .git/hooks hooks
			ln -s sub .github; ln -s ../Makefile sub/fine; mkfifo pipe; truncate -s 65M huge; echo x | tee -a a_test.go Makefile AGENTS.md b_test.go`)
		review := s.review()
		var withheld []string
		for _, w := range review.Withheld {
			withheld = append(withheld, string(w.Path))
		}
		slices.Sort(withheld)
		Equal(t, withheld, []string{".env", ".git", ".github", ".mcp.json. ", ".vscode/tasks.json", "abs", "chain", "deep/.GitHub/Workflows/ci.yml", "hooks", "huge", "pipe", "sub/.Envrc", "sub/up", "through"})
		Contains(t, review.Summary(50), "?? AGENTS.md (check: instructions", " M Makefile (check: build script)", " M a_test.go (check: existing test)", "?? b_test.go\n", "abs (withheld: a symlink that leaves")
		Lacks(t, review.Diff(), canary)
		Check(t, s.apply())
		Equal(t, snapshot(t, dir), Files{".env": canary, "conf/server.key": canary, "moved/plain": "p", ".vscode/tasks.json": "{}", "mine": "-> " + outside,
			"a_test.go": "tx\n", "Makefile": "mx\n", "AGENTS.md": "x\n", "b_test.go": "x\n", "here": "-> .", "sub/fine": "-> ../Makefile"})
		_, err := os.Stat(dir + "/.git/hooks/pre-commit")
		Fails(t, err)
	})
}

func TestApplyFollowsNoSymlinkAndWritesWhatWasReviewed(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir, outside := Dir(t, Files{"d/f": "f", "other/f": "o"}), Dir(t, Files{"f": "f"})
		Check(t, os.Symlink("other", dir+"/l"))
		s := stage(dir)
		s.ok("echo x > d/f; rm l; mkdir l; echo x > l/f")
		Fails(t, s.apply("l/f"), "l is not a directory")
		Check(t, errors.Join(os.RemoveAll(dir+"/d"), os.Symlink(outside, dir+"/d")))
		Fails(t, s.apply("d"), "d is not a directory")

		shown := s.review().Revision
		Check(t, s.layer.MarkShown(shown))
		s.ok("echo unreviewed >> l/f")
		Fails(t, s.apply("l"), "revision "+shown+" is stale")
		Must(s.layer.Apply([]string{"l"}, s.review().Revision))(t)
		Equal(t, snapshot(t, dir), Files{"d": "-> " + outside, "l/f": "x\nunreviewed\n", "other/f": "o"})
		Equal(t, snapshot(t, outside), Files{"f": "f"})
	})
}

func TestFileToolsWrite(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Dir(t, Files{"dos": "caf\xe9 one\r\nfunc two() {\r\n", "whole": "a\r\n"})
		Check(t, os.Chmod(dir+"/dos", 0o750))
		s, ctx := stage(dir, withImage(NoShell)), t.Context()
		Must(s.EditFile(ctx, "dos", "caf\uFFFD one\n", "the caf\uFFFD\nand one\n", false))(t)
		_, err := s.EditFile(ctx, "dos", "func  too() {", "x", false)
		Fails(t, err, "unchanged", "from line 3, is:\nfunc two() {")
		_, err = s.EditFile(ctx, "dos", "n", "x", false)
		Fails(t, err, "3 times", "replace_all")
		Must(s.WriteFile(ctx, "whole", "b\nc\n"))(t)
		Must(s.WriteFile(ctx, "new/dir/f", "x x"))(t)
		Equal(t, Must(s.EditFile(ctx, "new/dir/f", "x", "y", true))(t), "Made 2 replacements in new/dir/f.")
		_, err = s.WriteFile(ctx, "/etc/passwd", "")
		Fails(t, err, "read-only file system")
		Check(t, s.apply())
		Equal(t, snapshot(t, dir), Files{"dos": "* the caf\xe9\r\nand one\r\nfunc two() {\r\n", "whole": "b\r\nc\r\n", "new/dir/f": "y y"})
		Equal(t, Must(os.Stat(dir+"/dos"))(t).Mode(), 0o750)
	})
}

func TestVerifySeesOnlyWhatWouldBeApplied(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Dir(t, Files{".gitignore": "cheat\n", "f": tenLines, "gone": ""})
		s := stage(dir)
		s.ok("sed -i 1d f; rm gone; touch cheat .envrc /tmp/cheat")
		Put(t, dir, Files{"f": tenLines + "mine\n"})
		result, err := Verify(t.Context(), testHost, s.config, TestRun{Script: "ls -A; sed -n '1p;$p' f; touch output; test -e /tmp/cheat"})
		Check(t, err)
		Equal(t, result.Code, 1)
		Equal(t, result.Report, ".gitignore\nf\n2\nmine\n[exit code 1]")
		Equal(t, s.status(), []string{" M f", " D gone"})
		Put(t, dir, Files{"f": "overlap\n"})
		_, err = Verify(t.Context(), testHost, s.config, TestRun{Script: "true"})
		Fails(t, err, "conflict")
	})
}

func TestDiskLimit(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		s := stage(Dir(t, nil), withLimits(func(l *policy.Limits) { l.Disk = 16 << 20 }))
		s.ok("echo work > a")
		Contains(t, s.sh("mkdir junk; for i in $(seq 2000); do head -c 1M /dev/zero > junk/$i; sleep 0.01; done"), "killed by signal SIGKILL", "passed limits.disk (16MiB)")
		Contains(t, s.told(), "limits.disk")
		_, err := s.WriteFile(t.Context(), "b", "")
		Fails(t, err, "over limits.disk")
		Contains(t, s.review("a").Diff(), "+work")
		s.ok("rm -r junk")
		Contains(t, s.sh("cat /dev/zero > big"), "limits.disk")
		s.ok("rm big")
		Must(s.WriteFile(t.Context(), "b", ""))(t)
		Equal(t, s.status(), []string{"?? a", "?? b"})
	})
}

func TestLayerOutlivesItsContainerAndHasOneAtATime(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Dir(t, Files{"f": "f\n"})
		s := stage(dir)
		s.ok("echo one >> f")
		_, err := Open(t.Context(), testHost, s.config)
		Equal(t, errors.Is(err, changes.ErrInUse), true)
		_, _, err = s.Shell(t.Context(), Guard+"/bin/kill --queue 1 -SEGV 1; sleep 20", 0)
		Fails(t, err, "died")
		Put(t, dir, Files{".env": canary})
		Equal(t, s.ok("cat f; test ! -e .env"), "f\none\n")
		Put(t, dir, Files{"late/id_rsa": canary})
		Lacks(t, s.sh("cat late/id_rsa"), canary)
		Must(s.Background(t.Context(), "sleep 0.2; echo late > late.txt; sleep 600", 0))(t)
		Eventually(t, patience, "it is written", func() bool { got, _ := s.ReadFile(t.Context(), "late.txt", 0, 0); return got == "1\tlate\n" })
		Check(t, s.Close())
		Equal(t, s.status(), []string{" M f", "?? late.txt"})
	})
}

func TestMirrorIsUsedWhereNoOverlayMounts(t *testing.T) {
	needsLocal(t)
	NeedRoot(t)
	// An overlay cannot be the upper layer of another.
	base := Dir(t, Files{"lower/f": "", "upper/f": "", "work/.keep": "", "merged/.keep": ""})
	Host(t, base, "mount", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work", "overlay", "merged")
	t.Cleanup(func() { Host(t, base, "umount", "--lazy", "merged") })
	for layer, want := range map[string]string{base + "/merged/layer": workspace.MirrorKind, base + "/layer": workspace.OverlayKind} {
		b := open(t, Dir(t, nil), func(c *Config) { c.Policy.Mode, c.Layer = policy.Staged, layer })
		b.ok("touch f")
		Equal(t, Must(b.Workspace(t.Context()))(t).Kind, want)
	}
}

func TestOverlayKeepsTheTimesOfDirectories(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{"a/b/.env": canary})
	Host(t, dir, "touch", "-d", "@1000000000", ".", "a", "a/b")
	Equal(t, openStaged(t, dir, workspace.OverlayKind).ok("stat -c %Y . a a/b | uniq"), "1000000000\n")
}
