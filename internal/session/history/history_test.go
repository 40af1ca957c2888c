package history

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/session/tries"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// A testLog is a history in a state directory of its own, and another connection to its database.
type testLog struct {
	*History
	t  *testing.T
	db *sql.DB
}

func newLog(t *testing.T) testLog {
	dir := t.TempDir()
	h := New(host.New(env.Process().With("PADDOCK_STATE_DIR", dir), io.Discard))
	Must(h.Store(t.Context()))(t)
	db := Must(sql.Open("sqlite", dir+"/"+store.FileName))(t)
	t.Cleanup(func() { Check(t, errors.Join(db.Close(), h.Close())) })
	return testLog{History: h, t: t, db: db}
}

func (l testLog) begin(session *store.Session) *Recorder {
	r := &Recorder{Session: session}
	Check(l.t, l.Begin(l.t.Context(), []*Recorder{r}))
	return r
}

func (l testLog) exec(statement string) { Must(l.db.ExecContext(l.t.Context(), statement))(l.t) }

const refuse = "CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'database is locked'); END"

func TestAQuestionReachesTheCallerOnceTheDatabaseIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t)
		r := l.begin(&store.Session{ID: "s"})
		l.exec(refuse)
		r.Step(1, report.Step{Kind: report.Said, Text: "first"})
		r.SetQuestion(&store.Question{ID: "q"})
		time.Sleep(7 * time.Second)
		synctest.Wait()
		l.exec("DROP TRIGGER refuse")
		views, timedOut, err := l.Wait(t.Context(), []string{"s"}, true, time.Minute)
		Check(t, err)
		Equal(t, fmt.Sprint(views[0].Last().Question.ID, timedOut), "qfalse")

		outcome := r.Finish(tries.Result{}, false)
		r.Wait()
		Equal(t, outcome.Notices, nil)
		var kinds []store.EventType
		for _, event := range Must(views[0].Events(t.Context(), views[0].Last(), 0, -1))(t) {
			kinds = append(kinds, event.Type)
		}
		Equal(t, kinds, []store.EventType{store.RunStarted, store.AgentMessage, store.QuestionAsked, store.RunCompleted})
	})
}

func TestAnEndThatCannotBeLoggedIsReportedAndLoggedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLog(t)
		r := l.begin(&store.Session{ID: "s"})
		l.exec(refuse)
		Contains(t, r.Finish(tries.Result{}, false).Notices[0], "could not be logged", "locked")
		l.exec("DROP TRIGGER refuse")
		r.Wait()
		Equal(t, Must(l.View(t.Context(), "s"))(t).Last().Status, store.Completed)
	})
}

func TestEachTryHearsASteerOnce(t *testing.T) {
	l := newLog(t)
	r := l.begin(&store.Session{ID: "s"})
	steer := func() error {
		_, err := r.Home.Send(t.Context(), store.Message{Delegation: r.Row.ID, Kind: store.Steer, Text: "mind this"})
		return err
	}
	Check(t, steer())
	for try := 1; try <= 2; try++ {
		Equal(t, r.Steers(try, true), []string{"mind this"})
		r.Step(try, report.Step{Kind: report.Prompted, Text: "mind this"})
		Equal(t, r.Steers(try, false), nil)
	}
	Equal(t, r.Steers(2, true), nil)
	Equal(t, errors.Is(steer(), store.ErrNotListening), true)
}

func TestTheRowSumsTheTriesAndFollowsTheOneThatIsKept(t *testing.T) {
	l := newLog(t)
	r := l.begin(&store.Session{ID: "s"})
	first := store.Try{Number: 1, Turns: 2, Usage: &store.Usage{Prompt: 3, Total: 3}, CostUSD: new(1.5)}
	r.Tally([]store.Try{first, {Number: 2, Turns: 1, CostUSD: new(1.0), Kept: true}})
	r.Keeps(tries.Worker{Plan: delegate.Plan{Backend: "strong", State: "its state"}})
	view := Must(l.View(t.Context(), "s"))(t)
	row := view.Last()
	Equal(t, fmt.Sprintln(*row.Iterations, *row.TotalTokens, *row.CostUSD, row.Kept().Number, view.Backend, view.State), "3 3 2.5 2 strong its state\n")
	r.Tally([]store.Try{first, {Number: 2, Turns: 1}})
	Equal(t, r.Finish(tries.Result{}, false).CostUSD, nil)
}

func TestListsAndCleanUpsDoNotGrowWithUnappliedSessions(t *testing.T) {
	l := newLog(t)
	for i := range 9 {
		session := &store.Session{ID: fmt.Sprint("s", i)}
		if i > 0 {
			session.Layer = session.ID
		}
		l.begin(session).Finish(tries.Result{}, false)
	}
	latest, unlisted, err := l.Latest(t.Context(), 2, 0)
	Check(t, err)
	Equal(t, [2]int{len(latest), unlisted}, [2]int{2, 6})
	latest, unlisted, err = l.Latest(t.Context(), 2, 2)
	Check(t, err)
	Equal(t, [3]int{len(latest), int(latest[3].Row.ID), unlisted}, [3]int{4, 6, 4})

	log := Must(l.Store(t.Context()))(t)
	Check(t, log.MarkUnapplied(t.Context(), 4, false))
	var surplus []string
	for _, session := range Must(log.Surplus(t.Context(), 1, "9999"))(t) {
		surplus = append(surplus, session.ID)
	}
	Equal(t, surplus, []string{"s0", "s3"})
}
