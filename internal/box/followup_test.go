package box

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// between ends the delegation, lets the user work, and begins a follow-up.
func (s *staged) between(user func()) {
	Check(s.t, s.Close())
	user()
	s.testBox = open(s.t, s.dir, s.options...)
}

func (s *staged) user(script string) { Host(s.t, s.dir, "sh", "-ec", script) }

func (s *staged) mustApply() { Check(s.t, s.apply()) }

func TestFollowUpAfterARenamedDirectoryWasApplied(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{"app/main": "m\n", "app/sub/x": "x\n"})
		Put(t, dir, Files{"app/untracked": "u\n"})
		s := stage(dir)
		s.ok("mv app svc")
		s.between(s.mustApply)
		Equal(t, s.ok("cat svc/main svc/sub/x svc/untracked; echo n > new"), "m\nx\nu\n")
		s.between(s.mustApply)
		Equal(t, snapshot(t, dir), Files{"svc/main": "m\n", "svc/sub/x": "x\n", "svc/untracked": "u\n", "new": "n\n"})
	})
}

func TestRenameSurvivesAnotherBranch(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		for _, when := range []string{"between delegations", "during one", "after a kill"} {
			dir := Repo(t, Files{"app/main": "m\n", "top": "t\n"})
			Host(t, dir, "sh", "-ec", "git checkout -qb bare; git rm -qr app; git commit -qm bare; git checkout -q main")
			s := stage(dir)
			s.ok("mv app svc")
			if when == "after a kill" {
				Check(t, s.link.Close())
			}
			if when == "during one" {
				s.user("git checkout -q bare")
			} else {
				s.between(func() { s.user("git checkout -q bare") })
			}
			Contains(t, s.ok("cat svc/main; touch note"), "m\n")
			Check(t, s.Close())
			s.user("git checkout -q main")
			s.mustApply()
			Equal(t, snapshot(t, dir), Files{"svc/main": "m\n", "top": "t\n", "note": ""})
		}
	})
}

func TestFollowUpSeesTheUsersEdits(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{"edited": "e\n", "reverted": "r\n", "waiting": tenLines, "clash": "c\n"})
		s := stage(dir)
		s.ok("echo delegate | tee -a edited reverted waiting clash")
		s.between(func() {
			Check(t, s.apply("edited", "reverted"))
			s.user("echo user >> edited; git checkout -q reverted; sed -i 1iuser waiting; echo user >> clash")
		})
		report := s.ok("cat edited reverted; sed -n '1p;$p' waiting; echo delegate >> reverted")
		Contains(t, report, "e\ndelegate\nuser\nr\nuser\ndelegate\n", "conflict with edits made in the project since, and cannot be applied: clash")
		Lacks(t, s.review("waiting").Diff(), "user")
		Check(t, s.apply("reverted", "waiting"))
		Equal(t, snapshot(t, dir), Files{"edited": "e\ndelegate\nuser\n", "reverted": "r\ndelegate\n", "waiting": "user\n" + tenLines + "delegate\n", "clash": "c\nuser\n"})
	})
}

func TestFollowUpHasTheUsersCommits(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		main := Repo(t, Files{"a": "a\n", "b": "b\n"})
		worktree := Dir(t, nil) + "/w"
		Host(t, main, "git", "worktree", "add", "-b", "side", worktree)
		for _, dir := range []string{main, worktree} {
			s := stage(dir)
			s.ok("echo delegate >> a; git commit -qam delegate")
			s.between(func() { s.user("touch b; git status") })
			Equal(t, s.ok("git log -1 --format=%s"), "delegate\n")
			s.between(func() {
				s.mustApply()
				s.user("echo user >> b; echo user > c; git add -A; git commit -qm user")
			})
			Equal(t, s.ok("git checkout -q -- . && git clean -qfd; git log -1 --format=%s"), "user\n")
			Contains(t, s.told(), "without the delegate's commits")
			Equal(t, s.status(), nil)
		}
	})
}

func TestBranchIsSwitchedUnderARunningDelegate(t *testing.T) {
	t.Parallel()
	dir := Repo(t, Files{"app/main": "m\n", "top": "t\n"})
	Host(t, dir, "sh", "-ec", "git checkout -qb bare; git rm -qr app; git commit -qm bare; git checkout -q main")
	s := openStaged(t, dir, workspace.OverlayKind)
	s.ok("cat app/main; echo work >> top; mkdir empty")
	s.user("git checkout -q bare; git checkout -q main")
	Contains(t, s.ok("cat app/main top; test -d empty"), "m\nt\nwork\n", "restarted, because the user switched")
	s.user("mv app away; cp -r away app")
	Contains(t, s.ok("cat app/main; test ! -e later/f"), "m\n", "directory app was removed or replaced")
	s.user("mkdir later; echo l > later/f")
	Contains(t, s.ok("cat later/f"), "l\n", "directory later appeared")
	s.user("mkdir unseen; git commit -q --allow-empty -m more")
	Equal(t, s.ok("echo steady"), "steady\n")
	Contains(t, s.told(), "the user switched")
	Equal(t, s.status(), []string{" M top"})
}

func TestIgnoredOutputSurvivesUntilItWouldHideTheUsers(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".gitignore": "out/\ncache/\n", "pkg/source": "s\n"})
		Put(t, dir, Files{"out/shared": "user\n"})
		s := stage(dir)
		s.ok("mkdir pkg/cache; echo built | tee out/shared out/own pkg/cache/c >> pkg/source")
		Contains(t, s.review().Summary(10), "3 ignored files left out", "!! out/own (ignored)", "!! pkg/cache/c (ignored)")
		s.between(s.mustApply)
		Equal(t, s.ok("cat out/shared out/own pkg/cache/c"), "built\nbuilt\nbuilt\n")
		s.between(func() { Put(t, dir, Files{"out/shared": "rebuilt\n"}) })
		Equal(t, s.ok("cat out/* pkg/cache/c"), "rebuilt\nbuilt\n")
		Check(t, s.layer.View(func(state *changes.State) error {
			for _, f := range state.Files {
				Equal(t, f.Private, true) // nothing else was copied or compared
			}
			return nil
		}))
	})
}

func TestStagingCanChangeBetweenDelegations(t *testing.T) {
	needsLocal(t)
	t.Parallel()
	s := openStaged(t, Repo(t, Files{".gitignore": "out\n", "d/f": "f\n"}), workspace.CopyKind)
	s.ok("mv d e; echo built > out")
	for _, method := range []string{workspace.OverlayKind, workspace.MirrorKind, workspace.OverlayKind, workspace.CopyKind} {
		s.options = append(s.options, withKind(method))
		s.reopen()
		Equal(t, s.ok("cat e/f; test ! -e d"), "f\n")
		Equal(t, s.status(), []string{"R  d/f -> e/f"})
	}
}

func TestKillInMidCallMakesNoFalseConflict(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{"d/old": "o\n", "deleted": "d\n"})
	s := openStaged(t, dir, workspace.OverlayKind)
	s.ok("true")
	script := Guard + "echo n > new; rm -r d; echo x >> deleted"
	Must(s.link.Call(t.Context(), link.Exchange{Request: wire.Request{Exec: &wire.Exec{Args: []string{"sh", "-c", script}}}, Stdin: strings.NewReader("")}))(t)
	Check(t, s.link.Close())
	s.between(func() {
		Put(t, dir, Files{"unrelated": "u\n", "d/mine": "m\n"})
		Check(t, os.Remove(dir+"/deleted"))
	})
	s.ok("true")
	Equal(t, s.status(), []string{" D d/old", "UU deleted", "?? new"})
}

func TestFollowUpMergesNoSecretIntoTheView(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		dir := Repo(t, Files{".env": tenLines, "f": ""})
		Put(t, dir, Files{".env.local": canary})
		s := stage(dir)
		s.ok("echo delegate | tee -a .env .env.local f")
		s.ok("rm .env.local")
		s.between(func() { Put(t, dir, Files{".env": canary + "\n" + tenLines}) })
		Lacks(t, s.sh("cat .env .env.local"), canary)
		result, err := Verify(t.Context(), testHost, s.config, TestRun{Script: "cat .env f"})
		Check(t, err)
		Lacks(t, result.Report+s.review().Diff(), canary)
		s.mustApply()
		Equal(t, snapshot(t, dir), Files{".env": canary + "\n" + tenLines, ".env.local": canary, "f": "delegate\n"})
	})
}

func TestCopyKnowsWhatItWasSent(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{"rewritten": tenLines, "touched": "t\n"})
	s := openStaged(t, dir, workspace.CopyKind)
	s.ok("true")
	s.user("sed -i 1iuser rewritten; touch touched")
	s.ok("sed -i '' rewritten; echo delegate >> touched")
	Equal(t, s.status(), []string{" M touched"})
	s.ok("echo delegate >> rewritten")
	s.mustApply()
	Equal(t, snapshot(t, dir), Files{"rewritten": "user\n" + tenLines + "delegate\n", "touched": "t\ndelegate\n"})
}
