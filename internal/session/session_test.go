package session

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/scripted"
)

func TestMain(m *testing.M) { Main(m) }

func newManager(t *testing.T, script scripted.Script) *Manager {
	server := scripted.Start(script)
	t.Setenv("PADDOCK_STATE_DIR", t.TempDir())
	t.Setenv("DELEGATE_BASE_URL", server.URL)
	t.Setenv("DELEGATE_MODEL", "small")
	m := NewManager(host.New(env.Process(), io.Discard))
	t.Cleanup(func() {
		Check(t, m.Close())
		server.Close()
		http.DefaultClient.CloseIdleConnections()
		// What remains is the engine client's pool of idle connections, which the process shares.
		goleak.VerifyNone(t, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
	})
	return m
}

func database(t *testing.T) *sql.DB {
	db := Must(sql.Open("sqlite", env.Process().Get("PADDOCK_STATE_DIR")+"/"+store.FileName+"?_pragma=busy_timeout(5000)"))(t)
	t.Cleanup(func() { Check(t, db.Close()) })
	return db
}

func TestNoGoroutineOutlivesTheManager(t *testing.T) {
	NeedEngine(t)
	m := newManager(t, scripted.Steps(scripted.Bash("sleep 600 & curl -s example.com"), scripted.Call("ask_caller", `{"question":"?"}`), scripted.Bash("sleep 600")))
	for i := range 8 {
		id := fmt.Sprint(i)
		Must(m.Start(t.Context(), Request{Spec: spec.Spec{Prompt: "x", SessionID: id, CanAnswer: true, Settings: spec.Settings{Dir: Dir(t, nil), Mode: []string{"read-only", "staged"}[i%2]}}}))(t)
		if i < 2 {
			continue
		}
		views, _, err := m.History.Wait(t.Context(), []string{id}, true, time.Minute)
		Check(t, err)
		if i%4 < 2 {
			Check(t, m.Answer(t.Context(), views[0], views[0].Last().Question.ID, "a"))
			row, aborted, err := m.Abort(t.Context(), views[0], views[0].Last().ID)
			Equal(t, fmt.Sprintln(row.Status, aborted, err), "cancelled true <nil>\n")
		}
	}
}

func TestOldSessionsArePrunedButNoUnappliedChanges(t *testing.T) {
	NeedEngine(t)
	m := newManager(t, scripted.Steps(scripted.Bash("touch f"), scripted.Say("done")))
	t.Setenv("PI_DELEGATE_HISTORY", "1")
	run := func(id, mode string, capture bool) {
		Must(m.Run(t.Context(), Request{Spec: spec.Spec{Prompt: "x", SessionID: id, Capture: capture, Settings: spec.Settings{Dir: Dir(t, nil), Mode: mode}}}))(t)
	}
	run("staged", "staged", false)
	run("captured", "", true)
	run("plain", "", false)
	Must(database(t).ExecContext(t.Context(), "UPDATE delegations SET ended_at = '2020-01-01T00:00:00.000Z'"))(t)
	run("recent", "", false)
	run("latest", "", false)
	Eventually(t, time.Minute, "two are pruned", func() bool { return len(Must(m.History.Views(t.Context()))(t)) == 3 })
	Equal(t, len(Must(m.Changes.Review(t.Context(), land.Selection{SessionID: "staged"}, land.FromStart))(t).Files), 1)
	log := Must(m.History.Store(t.Context()))(t)
	Equal(t, [2]int{len(Must(log.Transcript(t.Context(), 2))(t)), len(Must(log.Transcript(t.Context(), 3))(t))}, [2]int{5, 0})
}

func TestPruningKeepsTheOnlyCopy(t *testing.T) {
	NeedEngine(t)
	m := newManager(t, scripted.Steps(scripted.Bash("rm -f notes"), scripted.Say("done")))
	t.Setenv("PI_DELEGATE_HISTORY", "1")
	Must(m.Run(t.Context(), Request{Spec: spec.Spec{Prompt: "x", SessionID: "old", Settings: spec.Settings{Dir: Dir(t, Files{"notes": "only copy\n"}), Mode: "staged"}}}))(t)
	Must(m.Changes.Apply(t.Context(), land.Request{Sessions: []land.Selection{{SessionID: "old"}}}))(t)
	Must(database(t).ExecContext(t.Context(), "UPDATE delegations SET ended_at = '2020-01-01T00:00:00.000Z'"))(t)
	state := env.Process().Get("PADDOCK_STATE_DIR")
	// A pruning that finds another under way is left to the next delegation.
	Eventually(t, time.Minute, "it is pruned", func() bool {
		Must(m.Run(t.Context(), Request{Spec: spec.Spec{Prompt: "x", Settings: spec.Settings{Dir: Dir(t, nil)}}}))(t)
		return len(Must(os.ReadDir(state+"/layers"))(t)) == 0
	})
	Equal(t, Host(t, state, "grep", "-rh", "", "kept"), "only copy\n")
}

func TestLockedDatabaseDelaysTheLogAndLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a real lock; package history tests the same on simulated time")
	}
	var lock *sql.Conn
	m := newManager(t, func(ctx context.Context, _ scripted.Request) scripted.Reply {
		lock = Must(database(t).Conn(ctx))(t)
		Must(lock.ExecContext(ctx, "BEGIN IMMEDIATE"))(t)
		return scripted.Reply{Text: "answered"}
	})
	outcome := Must(m.Run(t.Context(), Request{Spec: spec.Spec{Prompt: "x", OneShot: true}}))(t)
	Equal(t, outcome.Answer, "answered")
	Contains(t, outcome.Notices[0], "could not be logged")
	Must(lock.ExecContext(t.Context(), "ROLLBACK"))(t)
	Check(t, lock.Close())
	log := Must(m.History.Store(t.Context()))(t)
	Eventually(t, time.Minute, "it is logged", func() bool { return Must(log.Delegation(t.Context(), 1))(t).Status == store.Completed })
	Equal(t, len(Must(log.Transcript(t.Context(), 1))(t)), 2)
}
