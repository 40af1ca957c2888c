package changes

import (
	"os"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

var (
	beforeApply = Files{"a": fiveLines, "b": fiveLines, "gone": "g\n"}
	afterApply  = Files{"a": topEdited, "b": topEdited, "sub/new": "n\n"}
)

func workToApply(t *testing.T) *work {
	w := startWork(t, Dir(t, beforeApply))
	w.call(write("a", topEdited), write("b", topEdited), remove("gone"), write("sub/new", "n\n"))
	return w
}

// planned is a transaction that plans an apply, calls meanwhile, and leaves the end to commit.
func (w *work) planned(meanwhile, commit func()) transaction {
	return func(state *State, p planner) ([]step, func(), error) {
		steps, err := p.plan(Must(w.reviewer(state).choose(nil))(w.t).Files)
		meanwhile()
		return steps, commit, err
	}
}

// crash ends an apply after its last step, before that is recorded.
func (w *work) crash() {
	defer func() {
		Equal(w.t, recover(), any("crash"))
		w.holds(afterApply)
	}()
	Check(w.t, w.transact(false, w.planned(func() {}, func() { panic("crash") })))
}

func TestInterruptedApplyIsTakenBackAndStaysStaged(t *testing.T) {
	w := workToApply(t)
	staged := w.review().Diff()
	w.crash()
	Put(t, w.project, Files{"sub/" + temporaryName: "half written"})
	for range 2 {
		Check(t, Recover(w.env))
		w.holds(beforeApply)
	}
	Equal(t, w.review().Diff(), staged)
	w.apply()
	w.holds(afterApply)
}

func TestRecoveryLeavesWhatTheUserHasChangedSince(t *testing.T) {
	w := workToApply(t)
	w.crash()
	Put(t, w.project, Files{"b": "mine\n"})
	Check(t, Recover(w.env))
	w.holds(Files{"a": fiveLines, "b": "mine\n", "gone": "g\n"})
}

func TestAnotherLayersApplyRecoversFirst(t *testing.T) {
	w := workToApply(t)
	other := Must(named(w.env, NewName()))(t)
	Check(t, other.Create(w.project))
	add(t, other.Recorder(nil), "other", "o\n")
	w.crash()
	Must(other.Apply(nil, ""))(t)
	w.holds(Files{"a": fiveLines, "b": fiveLines, "gone": "g\n", "other": "o\n"})
}

func TestJournalWaitsForItsOwnDirectory(t *testing.T) {
	w := workToApply(t)
	w.crash()
	Check(t, os.Rename(w.project, w.project+".away"))
	Fails(t, Recover(w.env), "put "+w.project+" back")

	Put(t, w.project, afterApply)
	Fails(t, Recover(w.env), "put "+w.project+" back")
	w.holds(afterApply)

	Check(t, os.RemoveAll(w.project))
	Check(t, os.Rename(w.project+".away", w.project))
	Check(t, Recover(w.env))
	w.holds(beforeApply)
}

func TestEditDuringAnApplyTakesTheRestBack(t *testing.T) {
	w := workToApply(t)
	edit := func() { Put(t, w.project, Files{"b": "mine\n"}) }
	err := w.transact(false, w.planned(edit, func() { t.Error("it was recorded as applied") }))
	Fails(t, err, "nothing was applied: b changed meanwhile")
	w.holds(Files{"a": fiveLines, "b": "mine\n", "gone": "g\n"})
	Equal(t, len(w.review().Files), 4)
}

func TestRemovedLayerKeepsWhatAnInterruptedApplyReplaced(t *testing.T) {
	w := workToApply(t)
	w.crash()
	Equal(t, tree(t, Must(Layers{w.Layer}.Remove())(t)), Files{"1/a": fiveLines, "1/b": fiveLines, "1/gone": "g\n"})
	Check(t, Recover(w.env))
}

func TestRecordOfALaterFormatIsRefused(t *testing.T) {
	l := newLayer(t)
	Put(t, l.Dir, Files{stateFile: `{"format": 3, "files": "in another shape"}`})
	_, err := l.Review(nil)
	Fails(t, err, "upgrade Paddock")
	Equal(t, l.Unapplied(), true)
}
