package changes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func TestReviewIsAPatchThatGitTakes(t *testing.T) {
	w := startWork(t, Repo(t, Files{"edited": fiveLines, "gone": "x\n", "old": "a\nb\n", "draft": "1\n2\n3\n4\n", "run": "r\n"}))
	w.call(
		write("edited", topEdited), remove("gone"), write("made", "new\n"),
		remove("old"), write("sub/old", "a\nb\n"),
		remove("draft"), write("final", "1\n2\n3\nfour\n"),
		withMode("run", patch.Executable, "r\n"),
	)
	review := w.review()
	Equal(t, review.Totals(), "6 files changed, +3 -3")
	Equal(t, w.lines(), []string{" M edited", "R  draft -> final", " D gone", "?? made", " M run", "R  old -> sub/old"})

	Host(t, w.project, "git", "apply", filepath.Join(Dir(t, Files{"diff": review.Diff()}), "diff"))
	w.holds(Files{"edited": topEdited, "made": "new\n", "sub/old": "a\nb\n", "final": "1\n2\n3\nfour\n", "run": "r\n"})
	Equal(t, w.perm("run")&0o100, 0o100)
}

func TestWorkThatCancelsOutIsNoChange(t *testing.T) {
	w := startWork(t, Dir(t, Files{"a": fiveLines}))
	w.call(write("a", topEdited), write("scratch", "x\n"))
	Equal(t, w.Unapplied(), true)
	w.call(write("a", fiveLines), remove("scratch"))
	Equal(t, w.review().Empty(), true)
	Equal(t, w.Unapplied(), false)
}

func TestBaseIsTakenOnceAtTheFirstTouch(t *testing.T) {
	w := startWork(t, Repo(t, Files{"a": fiveLines}))
	w.call(write("a", "draft\n"))
	Put(t, w.project, Files{"a": endEdited})
	w.call(write("a", topEdited))
	Contains(t, w.review().Diff(), "-one\n+ONE\n")
	Lacks(t, w.review().Diff(), "FIVE", "draft")
}

func TestFileThatTheUserChangedFirstIsAConflict(t *testing.T) {
	w := startWork(t, Dir(t, Files{"a": endEdited, "same": "both wrote this\n"}))
	w.startedAt(time.Now().Add(-time.Hour))
	w.call(write("a", topEdited), write("same", "both wrote this\n"))
	review := w.review()
	Equal(t, len(review.Files), 1)
	Equal(t, review.Files[0].Porcelain(), "UU a")
	Equal(t, review.Diff(), "")
	_, delegates, _ := strings.Cut(review.Files[0].Flag, "the delegate's version is ")
	Equal(t, string(Must(os.ReadFile(delegates))(t)), topEdited)
	w.applyFails("a: it changed in the project while the delegate worked")
}

func TestReviewOfSomePaths(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.unlisted = Unlisted{Ignored: 1, LeftOut: []wire.Path{"out/app"}}
	w.call(write("src/a", "1\n"), write("src2/b", "2\n"), write("caf\xe9", "3\n"))
	for _, name := range []string{"src", "src/", "./src/a", filepath.Join(w.project, "src")} {
		Equal(t, w.lines(name), []string{"?? src/a"})
	}
	Equal(t, w.lines(`caf\xe9`), []string{`?? "caf\351"`})
	Equal(t, w.lines(".")[3], "!! out/app (ignored)")
	_, err := w.Review([]string{"sr"})
	Fails(t, err, `there is no change at "sr"`)
	_, err = w.Review([]string{"out"})
	Fails(t, err, "ignore rules leave it out")
}

func TestWithheldChangesAreNeverApplied(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n"
	hidden := write("notes", "x")
	hidden.Problem = Hidden
	for name, c := range map[string]struct {
		action action
		reason string
	}{
		"built-in list":        {write(".vscode/tasks.json", "x"), protected},
		"in another case":      {write("sub/.BASHRC", "x"), protected},
		"policy's list":        {remove("guarded/file"), protected},
		"bare repository":      {write("bare/config", "x"), protected},
		"hidden file":          {hidden, Hidden},
		"the temporary name":   {write("sub/"+temporaryName, "x"), "no file of that name"},
		"LFS pointer":          {write("video", pointer), "pointer of Git LFS"},
		"absolute link":        {symlink("link", "/elsewhere"), leavesProject},
		"link upwards":         {symlink("sub/link", "../../x"), leavesProject},
		"link that climbs":     {symlink("link", "guarded/../video"), leavesProject},
		"by the user's link":   {symlink("link", "outside/new"), leavesProject},
		"by a broken link":     {symlink("link", "broken/new"), "leads through a broken one"},
		"link to a secret":     {symlink("link", ".env"), "protected or hidden path"},
		"link to a protection": {symlink("link", "guarded"), "protected or hidden path"},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWork(t, Dir(t, Files{"guarded/file": "g\n", "bare/HEAD": "ref\n", "video": "film\n"}))
			Check(t, os.Symlink(t.TempDir(), filepath.Join(w.project, "outside")))
			Check(t, os.Symlink("nowhere", filepath.Join(w.project, "broken")))
			Check(t, w.Update(func(state *State) error {
				state.Protect = []policy.Pattern{{Glob: "/guarded/"}}
				return nil
			}))
			want := tree(t, w.project)
			w.call(c.action, symlink("sub/fine", "../video"))
			result := w.apply()
			if len(result.Withheld) != 1 || result.Withheld[0].Path != c.action.Path {
				t.Fatalf("withheld: %v", result.Withheld)
			}
			Contains(t, result.Withheld[0].Reason, c.reason)
			want["sub/fine"] = "-> ../video"
			w.holds(want)
		})
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	w := startWork(t, Repo(t, Files{".gitignore": "*.log\n*.o\n"}))
	w.unlisted = Unlisted{Ignored: 2, LeftOut: []wire.Path{"a.log", "a.o"}, GitDirs: []wire.Path{".git"}}
	w.call(write(".gitignore", "*.o\n"))
	Equal(t, w.review().Totals(), "1 file changed, +0 -1, 2 withheld, 2 ignored files left out")
	Contains(t, w.review().Summary(10),
		"!! a.log (withheld: the project's own rules still ignore it", "!! .git (withheld: git's own data", "!! a.o (ignored)")
	Lacks(t, w.review().Summary(10), "a.log (ignored)")
	Contains(t, w.review().Summary(1), "\nand 3 more")
}

func TestFlagsSayWhereToLook(t *testing.T) {
	w := startWork(t, Repo(t, Files{"old_test.go": "a\n", "Makefile": "all:\n", "plain": "p\n"}))
	w.call(
		write("AGENTS.md", "obey\n"), write("old_test.go", "b\n"), write("new_test.go", "c\n"),
		remove("Makefile"), write("renamed", "all:\n"),
		write("blob.go", strings.Repeat("\x00", 100)), write("image.png", strings.Repeat("\x00", 101)),
		write("latin", "caf\xe9\n"), write("plain", "q\n"),
	)
	Equal(t, w.lines(), []string{
		"?? AGENTS.md (check: instructions for agents)",
		"?? blob.go (check: binary content where text is expected, which the diff cannot show)",
		"?? latin (check: bytes that are not UTF-8 text, shown as escapes)",
		" M old_test.go (check: existing test)",
		"R  Makefile -> renamed (check: build script)",
		"?? image.png", "?? new_test.go", " M plain",
	})
}

func TestWhatACommandLeftOutIsFlagged(t *testing.T) {
	long := strings.Repeat("x = 1\n", 60)
	w := startWork(t, Repo(t, Files{"lazy.py": "a\nb\nc\n", "short.py": long, "honest.py": long}))
	w.call(write("lazy.py", "a\n# ... the rest is unchanged ...\n"), write("short.py", "x = 1\n"), write("honest.py", long[:180]))
	Equal(t, w.lines(), []string{
		` M lazy.py (check: has "# ... the rest is unchanged ..." in place of 2 lines)`,
		" M short.py (check: shrinks from 60 lines to 1)",
		" M honest.py",
	})
}

func TestLossOfUncommittedWorkIsFlagged(t *testing.T) {
	const mine = fiveLines + "mine\n"
	w := startWork(t, Repo(t, Files{"dropped": fiveLines, "reverted": fiveLines, "extended": fiveLines, "clean": "c\n"}))
	Put(t, w.project, Files{"dropped": mine, "reverted": "one\n", "extended": mine, "untracked": "u\n", "moved": "m\n"})
	w.call(
		write("dropped", topEdited), write("reverted", fiveLines), write("extended", mine+"more\n"),
		remove("clean"), remove("untracked"), remove("moved"), write("there", "m\n"),
	)
	Contains(t, w.review().Totals(), "uncommitted work discarded in 3 files")
	Equal(t, w.apply().Discarded, []wire.Path{"dropped", "reverted", "untracked"})

	w = startWork(t, Dir(t, Files{"edited": "a\n", "deleted": "b\n"}))
	w.call(write("edited", "c\n"), remove("deleted"))
	Equal(t, w.lines(), []string{" D deleted (check: discards uncommitted work)", " M edited"})
}

func TestDamagedVersionIsNeitherShownNorApplied(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write("a", "whole\n"))
	Check(t, os.WriteFile(w.Objects().Path(w.review().Files[0].last().Ours), []byte("other\n"), 0o600))
	_, err := w.Review(nil)
	Fails(t, err, "is damaged")
	w.applyFails("nothing was applied", "is damaged")
}

func TestRevisionChangesOnlyWithWhatAReviewerSees(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write("a", "1\n"))
	first := w.review().Revision
	output := write("build/out", "x")
	output.Private = true
	w.call(write("a", "1\n"), output)
	Equal(t, w.review().Revision, first)

	w.call(write("a", "2\n"))
	_, err := w.Apply(nil, first)
	Fails(t, err, "revision "+first+" is stale")
	w.holds(Files{})
	Must(w.Apply(nil, w.review().Revision))(t)
	w.holds(Files{"a": "2\n"})
}

func TestOnlyWhatWasShownIsApplied(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write("a", "1\n"), write("b", "2\n"), write("c", "3\n"))
	Check(t, w.MarkShown(w.review().Revision))
	w.call(write("b", "20\n"), write("c", "30\n"))
	w.applyFails("is stale", "review them again: b, c")
	w.apply("a")

	now := w.review().Revision
	Check(t, w.MarkShownInPart(now))
	w.applyFails("the last review left out changes", "again: b, c")
	Check(t, w.MarkShown(now, "b"))
	w.applyFails("again: c")
	Check(t, w.MarkShown(now, "c"))
	w.apply()
	w.holds(Files{"a": "1\n", "b": "20\n", "c": "30\n"})
}

func TestReviewThatTheDelegateOvertookCountsForNothing(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write("a", "1\n"))
	shown := w.review().Revision
	w.call(write("b", "2\n"))
	Check(t, w.MarkShown(shown))
	w.applyFails("again: a, b")
	// To name the current revision is to ask for the changes as they are.
	Must(w.Apply(nil, w.review().Revision))(t)
	w.holds(Files{"a": "1\n", "b": "2\n"})
}

func TestChangeThatWasShownAsWithheldNeedsAnotherReview(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write(".vscode/tasks.json", "x\n"))
	Check(t, w.MarkShown(w.review().Revision))
	Check(t, w.Update(func(state *State) error {
		state.Unprotect = []policy.Pattern{{Glob: ".vscode"}}
		return nil
	}))
	w.applyFails("again: .vscode/tasks.json")
	Check(t, w.MarkShown(w.review().Revision))
	Equal(t, w.apply().Applied, []wire.Path{".vscode/tasks.json"})
}

func TestReviewListsPackagesAndSumsUpTheLockFile(t *testing.T) {
	locked := func(name, version, source string) string {
		return "[[package]]\nname = \"" + name + "\"\nversion = \"" + version + "\"\nsource = \"registry+https://" + source + "/\"\n\n"
	}
	before := locked("a", "1.0.0", "example.com") + locked("b", "1.0.0", "example.com")
	w := startWork(t, Repo(t, Files{"Cargo.toml": "[dependencies]\na = \"1\"\n", "Cargo.lock": before}))
	w.call(
		write("Cargo.toml", "[dependencies]\na = \"2\"\n"),
		write("Cargo.lock", locked("a", "2.0.0", "example.com")+locked("c", "3.0.0", "example.org")),
	)
	review := w.review()
	Contains(t, review.Summary(review.Length()), "moved a from 1 to 2 (Cargo.toml)", "moved a from 1.0.0 to 2.0.0 (Cargo.lock)",
		"removed b 1.0.0", "added c 3.0.0", "check: downloads from example.org")
	Contains(t, review.ShortDiff(), `+a = "2"`, "Lock file, +4 -4: 1 package added, 1 package removed, 1 package moved")
	Lacks(t, review.ShortDiff(), "3.0.0")
	Contains(t, review.Diff(), "3.0.0")
	Contains(t, Must(w.Review([]string{"Cargo.lock"}))(t).ShortDiff(), "3.0.0")

	// What cannot be summed up is shown.
	w.call(write("Cargo.lock", before+"# a remark\n"))
	Contains(t, w.review().ShortDiff(), "+# a remark")
}
