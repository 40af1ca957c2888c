package land

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/workcopy"
)

// clashing has the sessions "rename" and "caller", which pass alone and not together, and three that touch nothing else.
func clashing(t *testing.T) *world {
	w := newWorld(t, Files{"lib": "def old\n", "app": "use old\n", "list": numbered(nil)})
	w.stage("rename", Files{"lib": "def new\n", "app": "use new\n"})
	w.stage("caller", Files{"more": "use old\n"})
	w.stage("top", Files{"list": numbered(map[int]string{2: "top"})})
	w.stage("end", Files{"list": numbered(map[int]string{29: "end"})})
	w.stage("new", Files{"d/new": "def x\nuse x\n"})
	return w
}

func TestAVerdictThatStillSpeaksCostsNoRun(t *testing.T) {
	w := clashing(t)
	board, _, err := w.History.Board(t.Context(), 0, 1)
	Check(t, err)
	Equal(t, board[0].Grounds, "verdict: passed: all is well")
	Equal(t, w.lands(of("rename"), 0).Notices, nil)
	Equal(t, len(w.lands(of("rename"), 0).Landed[0].Applied), 0)
}

func TestEditsToOtherFilesOnlyMakeAVerdictOlder(t *testing.T) {
	w := clashing(t)
	Put(t, w.dir, Files{"notes": "mine\n"})
	Equal(t, w.stale("top"), "")
	Contains(t, w.lands(of("top"), 0).Notices[0], "older")
}

func TestAChangeIsCheckedOnceTheWorkThatItSawHasGone(t *testing.T) {
	for file, takeBack := range map[string]string{"new": "stash -u", "old": "restore old"} {
		w := newWorld(t, Files{"old": "1\n"})
		Put(t, w.dir, Files{file: "def helper\n"})
		w.stage("needs", Files{"app": "use helper\n"})
		w.stage("other", Files{"app": "other\n"})
		w.git(takeBack)
		w.refuses(of("needs"), "breaks")
		Put(t, w.dir, Files{file: "def helper\nedited\n"})
		Contains(t, w.lands(of("other"), 0).Notices[0], "older")
	}
}

func TestWhatMakesAVerdictStale(t *testing.T) {
	for reason, act := range map[string]func(*world){
		"another change has been applied": func(w *world) { w.lands(of("new"), 0) },
		"the commit has moved":            func(w *world) { w.git("commit -q --allow-empty -m moved") },
		"a changed file has been edited":  func(w *world) { Put(t, w.dir, Files{"list": numbered(map[int]string{20: "mine"})}) },
		"the changes have been edited":    func(w *world) { w.write("top", Files{"other": "by hand\n"}) },
	} {
		w := clashing(t)
		act(w)
		Contains(t, w.stale("top"), reason)
		Contains(t, w.lands(of("top"), 1).Checked, "passed")
		Equal(t, w.stale("top"), "")
	}
}

func TestAnApplyInAnotherDirectoryCountsOnlyIfItIsInTheTree(t *testing.T) {
	w := newWorld(t, Files{"a/f": "1\n", "b/f": "1\n"})
	w.stage("whole", Files{"x": "x\n"})
	w.stageIn(w.dir+"/a", "a", Files{"f": "2\n"})
	w.stageIn(w.dir+"/b", "b", Files{"f": "2\n"})
	w.lands(of("a"), 0)
	Equal(t, w.stale("b"), "")
	Contains(t, w.stale("whole"), "another change")
	w.lands(of("whole", "b"), 2)
	w.stageIn(Repo(t, nil), "elsewhere", Files{"f": "2\n"})
	w.refuses(of("whole", "elsewhere"), "each project's sessions on their own")
}

func TestTheSecondOfTwoThatClashIsRefused(t *testing.T) {
	w := clashing(t)
	w.lands(of("rename"), 0)
	w.refuses(of("caller"), "nothing was applied", "breaks test_all.py::old")
	w.refuses(of("caller"), "breaks")
	request := of("caller")
	request.NoVerify = true
	w.lands(request, 0)
}

func TestAPartIsChecked(t *testing.T) {
	w := clashing(t)
	request := of("rename")
	request.Sessions[0].Paths = []string{"li*"}
	w.refuses(request, "breaks test_all.py::old")
	Lacks(t, w.land(request).Remedy(false, "--repair", "--no-verify"), "--repair")
	request.Sessions[0].Paths = []string{"lib", "app"}
	w.lands(request, 0)
}

func TestChangesThatAgreeCostOneRun(t *testing.T) {
	w := clashing(t)
	w.stage("fifth", Files{"fifth": "5\n"})
	Equal(t, len(w.lands(of("rename", "top", "end", "new", "fifth"), 1).Landed), 5)
	Equal(t, filesIn(w.dir)["list"], numbered(map[int]string{2: "top", 29: "end"}))
	Equal(t, len(Must(w.Undo(t.Context(), "top", "fifth", "end", "rename", "new"))(t)), 5)
	Equal(t, w.git("status --short"), "")
}

func TestASetNamesThePairThatClashes(t *testing.T) {
	for _, order := range [][]string{{"rename", "top", "end", "new", "caller"}, {"top", "caller", "rename", "end", "new"}, {"top", "end", "new", "rename", "caller"}} {
		w := clashing(t)
		pair := slices.DeleteFunc(slices.Clone(order), func(id string) bool { return id != "rename" && id != "caller" })
		landing := w.land(of(order...))
		Equal(t, len(landing.Landed), 4)
		Equal(t, []string{landing.Refused[0].With, landing.Refused[0].SessionID}, pair)
		Fails(t, landing.Err(), "clashes with "+pair[0], "test_all.py::old")
		Equal(t, failing(filesIn(w.dir)), nil)
	}
}

func TestATestThatWasRedBeforeBlamesNobody(t *testing.T) {
	w := clashing(t)
	Put(t, w.dir, Files{"red": "use nothing\n"})
	Contains(t, w.lands(of("top", "end"), 2).Checked, "leaves nothing failing as before")
	Equal(t, w.land(of("caller", "rename")).Refused[0].Broken, []string{"test_all.py::old"})
}

func TestAConflictWithASessionThatIsLeftOutDoesNotCount(t *testing.T) {
	w := clashing(t)
	w.stage("broken", Files{"list": numbered(map[int]string{2: "use nothing"})})
	landing := w.land(of("broken", "top"))
	Fails(t, landing.Err(), "session broken was not applied", "as the project is now")
	Equal(t, landing.Landed[0].SessionID, "top")
}

func TestConflictsWithinASet(t *testing.T) {
	w := clashing(t)
	w.stage("same", Files{"list": numbered(map[int]string{2: "other"}), "own": "x\n"})
	w.stage("file", Files{"d": "a file\n"})
	landing := w.land(of("top", "same", "new", "file"))
	Fails(t, landing.Err(), "session same was not applied, since it has a conflict with top:\n  list:", "conflict with new:\n  d:")
	Equal(t, w.git("status --short"), " M list\n?? d/\n")
}

func TestAProjectThatMovesDuringTheCheckIsCheckedAgain(t *testing.T) {
	w := clashing(t)
	w.during = sync.OnceFunc(func() { Put(t, w.dir, Files{"list": numbered(map[int]string{15: "mine"})}) })
	w.lands(of("top", "end"), 2)
	Equal(t, filesIn(w.dir)["list"], numbered(map[int]string{2: "top", 15: "mine", 29: "end"}))
}

func TestAppliesAtOnceTakeTurns(t *testing.T) {
	w := clashing(t)
	var both sync.WaitGroup
	for _, id := range []string{"rename", "caller", "top", "end"} {
		both.Go(func() { w.land(of(id)) })
	}
	both.Wait()
	Equal(t, failing(filesIn(w.dir)), nil)
	Contains(t, filesIn(w.dir)["list"], "top", "end")
}

func TestACheckThatCannotRunLetsNothingLand(t *testing.T) {
	w := clashing(t)
	w.checker = func(box.Config) workcopy.Checker {
		return &memcopy.Project{Files: Files{}, Suite: func(context.Context, memcopy.Files, workcopy.Check) (box.Verification, error) {
			return box.Verification{}, errors.New("no engine")
		}}
	}
	w.refuses(of("top", "end"), "could not be run: no engine")
}

func TestALaterVerdictTakesThePlaceOfTheFirst(t *testing.T) {
	w := clashing(t)
	together := Must(w.Verify(t.Context(), of("top", "rename", "caller")))(t)
	Equal(t, together.Verify.Verdict, store.Failing)
	Equal(t, together.Clashes[0].With, "rename")
	w.lands(of("rename"), 0)

	Equal(t, Must(w.Verify(t.Context(), of("new")))(t).Verify.Verdict, store.Passed)
	Equal(t, w.stale("new"), "")
	Equal(t, Must(w.Verify(t.Context(), of("caller")))(t).Verify.Verdict, store.Failing)
	Equal(t, Must(w.History.Digest(t.Context(), Must(w.History.View(t.Context(), "caller"))(t)))(t).Verify.Verdict, store.Failing)
	w.refuses(of("caller"), "breaks")
	w.lands(of("new"), 0)
}

func TestHunksLeaveTheRestStaged(t *testing.T) {
	w := newWorld(t, Files{"list": numbered(nil)})
	w.stage("s", Files{"list": numbered(map[int]string{2: "def x", 4: "near", 29: "use x"})})
	pick := func(choose func([]patch.Hunk) []patch.Hunk) Request {
		change := Must(w.Review(t.Context(), Selection{SessionID: "s"}, FromStart))(t).Files[0]
		request := of("s")
		request.Sessions[0].Picks = []changes.Pick{change.Pick(choose(change.Hunks()))}
		return request
	}
	w.refuses(pick(func(all []patch.Hunk) []patch.Hunk { return all[1:] }), "breaks")
	w.lands(pick(func(all []patch.Hunk) []patch.Hunk { return all[0].Split()[:1] }), 1)
	Equal(t, filesIn(w.dir)["list"], numbered(map[int]string{2: "def x"}))
	rest := Must(w.Review(t.Context(), Selection{SessionID: "s"}, FromStart))(t).Diff()
	Contains(t, rest, "+near", "+use x")
	Lacks(t, rest, "+def x")
	Must(w.Undo(t.Context(), "s"))(t)
	Equal(t, w.git("status --short"), "")
	Contains(t, Must(w.Review(t.Context(), Selection{SessionID: "s"}, FromStart))(t).Diff(), "+def x", "+near", "+use x")
}

func TestRequestsThatMakeNoSense(t *testing.T) {
	w := clashing(t)
	w.refuses(of("top", "top"), "named twice")
	w.refuses(of("top", "nobody"), "session nobody", "no session")
	request := of("top", "end")
	request.Message = "m"
	w.refuses(request, "name a branch")
	request.Sessions[0].Paths = []string{"list"}
	w.refuses(request, "for one session")
}

// repairs stands in for a delegate that is sent back, and returns its prompt and what it found at a path.
func (w *world) repairs(request Request, refusal Refusal, path string, files Files) (prompt, found string, _ error) {
	id := refusal.SessionID
	prompt = Must(w.BeginRepair(w.t.Context(), refusal, request.Branch))(w.t)
	found = w.layer(id).Texts()[path]
	w.write(id, files)
	revision, err := w.EndRepair(w.t.Context(), id)
	if err != nil {
		return prompt, found, err
	}
	request.Sessions = []Selection{{SessionID: id, Choice: changes.Choice{Revision: revision}}}
	request.Repaired = true
	landing, err := w.Apply(w.t.Context(), request)
	return prompt, found, cmp.Or(err, landing.Err())
}

func TestRepairs(t *testing.T) {
	for _, branch := range []string{"", "landed"} {
		w := clashing(t)
		w.stage("same", Files{"list": numbered(map[int]string{2: "other"})})
		request := onto(branch, "top", "same", "rename", "caller")
		refused := w.land(request).Refused
		original := Must(w.Review(t.Context(), Selection{SessionID: "same"}, FromStart))(t)

		prompt, found, err := w.repairs(request, refused[0], "list", nil)
		Contains(t, prompt, "conflicts: list")
		Contains(t, found, patch.Marked("other\n", "top\n"))
		Fails(t, err, "left the conflict in list")
		Equal(t, Must(w.Review(t.Context(), Selection{SessionID: "same"}, FromStart))(t).Diff(), original.Diff())

		both := numbered(map[int]string{2: "top\nother"})
		_, _, err = w.repairs(request, refused[0], "list", Files{"list": both})
		Check(t, err)
		prompt, _, err = w.repairs(request, refused[1], "", Files{"more": "use new\n"})
		Contains(t, prompt, "old is not defined")
		Check(t, err)

		want := Files{"lib": "def new\n", "app": "use new\n", "more": "use new\n", "list": both}
		if branch == "" {
			Equal(t, filesIn(w.dir), want)
			continue
		}
		Equal(t, w.on(branch), want)
		Equal(t, w.git("log --format=%s --name-only main..landed"), "Do caller\n\nmore\nDo same\n\nlist\nDo rename\n\napp\nlib\nDo top\n\nlist\n")
		Equal(t, w.git("status --short"), "")
		_, err = w.Undo(t.Context(), "rename")
		Fails(t, err, "nothing was undone", "repaired on top of it")
		Equal(t, len(Must(w.Undo(t.Context(), "rename", "same", "caller"))(t)), 3)
	}
}

func TestARepairThatDropsATestDoesNotLand(t *testing.T) {
	w := clashing(t)
	w.stage("only", Files{"extra": "def gone\nuse gone\n"})
	request := onto("landed", "only", "rename", "caller")
	refusal := w.land(request).Refused[0]
	_, _, err := w.repairs(request, refusal, "", Files{"more": "use new\n", "extra": "def gone\n"})
	Fails(t, err, "suspect")
	Equal(t, w.git("rev-list --count main..landed"), "2\n")
}

func TestARepairWhoseProcessDiedLeavesOnlyTheSessionsOwnChanges(t *testing.T) {
	w := clashing(t)
	refusal := w.land(onto("landed", "rename", "caller")).Refused[0]
	Must(w.BeginRepair(t.Context(), refusal, "landed"))(t)
	Equal(t, w.layer("caller").Texts()["lib"], "def new\n")
	Equal(t, Must(w.Review(t.Context(), Selection{SessionID: "caller"}, FromStart))(t).Totals(), "1 file changed, +1 -0")
}
