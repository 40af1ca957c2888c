package land

import (
	"cmp"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/session/tries"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

// A testSession is the session "s", whose tries are recorded by hand.
type testSession struct {
	Sessions
	t       *testing.T
	project string
	layers  changes.Layers
}

func newSession(t *testing.T) testSession {
	h := host.New(env.Process().With("PADDOCK_STATE_DIR", t.TempDir()), io.Discard)
	s := testSession{Sessions: Sessions{Host: h, History: history.New(h)}, t: t, project: Dir(t, nil)}
	t.Cleanup(func() { Check(t, s.History.Close()) })
	stored := &store.Session{ID: "s"}
	stored.Dir, stored.Layer = s.project, "layers"
	r := &history.Recorder{Session: stored}
	Check(t, s.History.Begin(t.Context(), []*history.Recorder{r}))
	r.Finish(tries.Result{}, false)
	s.layers = Must(changes.LayersNamed(h.Env, "layers"))(t)
	return s
}

// delegate makes one try for each set of new files, and keeps the last.
func (s testSession) delegate(delegation int64, all ...Files) {
	t := s.t
	start := Must(s.layers.Kept())(t)
	for i, files := range all {
		layer := Must(s.layers.Fork(s.project, start, changes.TryID{Delegation: delegation, Number: i + 1}))(t)
		Check(t, layer.Recorder(nil).Record(func() (seen changes.Observation, _ error) {
			for name, content := range files {
				ours := Must(layer.Objects().Store(patch.Regular, strings.NewReader(content)))(t)
				seen.Touches = append(seen.Touches, changes.Touch{Path: wire.Path(name), Ours: ours, New: true})
			}
			return seen, nil
		}))
		Check(t, s.layers.Keep(layer))
	}
}

func try(number int, paths ...string) Selection {
	return Selection{SessionID: "s", Try: changes.TryID{Number: number}, Choice: changes.Choice{Paths: paths}}
}

func (s testSession) diff(chosen Selection) string {
	return Must(s.Review(s.t.Context(), chosen, FromStart))(s.t).Diff()
}

func (s testSession) apply(chosen Selection) error {
	landing, err := s.Apply(s.t.Context(), Request{Sessions: []Selection{chosen}})
	return cmp.Or(err, landing.Err())
}

func (s testSession) holds(want string) {
	Equal(s.t, Host(s.t, s.project, "sh", "-c", "grep -r '' . | sort"), want)
}

func TestAnyTryCanBeReviewedAppliedAndUndone(t *testing.T) {
	s := newSession(t)
	s.delegate(1, Files{"a": "one\n", "b": "one\n"}, Files{"a": "two\n", "c": "two\n"})
	Contains(t, s.diff(try(1)), "+one")
	Fails(t, s.apply(try(0)), "nothing was applied", "name the try")
	Contains(t, s.diff(try(0)), "+two")
	Fails(t, s.apply(try(3)), "no try 3", "only 2 were made")

	Contains(t, Must(s.Apply(t.Context(), Request{Sessions: []Selection{try(1, "b")}}))(t).Notices[0], "keeps another try")
	Check(t, s.apply(try(0)))
	s.holds("./a:two\n./b:one\n./c:two\n")
	Fails(t, s.apply(try(1)), "conflict")
	Equal(t, Must(s.Undo(t.Context(), "s"))(t)[0].Paths, []wire.Path{"a", "c"})
	Equal(t, Must(s.Undo(t.Context(), "s"))(t)[0].Paths, []wire.Path{"b"})
	s.holds("")
	_, err := s.Undo(t.Context(), "s")
	Fails(t, err, "nothing to undo")
	Lacks(t, s.diff(try(0)), "one")
}

func TestAnApplyFromBeforeAForkIsUndoneOnce(t *testing.T) {
	s := newSession(t)
	s.delegate(1, Files{"x": "loser\n"}, Files{"a": "first\n"})
	Check(t, s.apply(try(0)))
	s.delegate(2, Files{"b": "loser\n"}, Files{"b": "second\n"})
	Equal(t, s.layers.Applies(), 1)
	Must(s.Undo(t.Context(), "s"))(t)
	Equal(t, s.layers.Applies(), 0)
	s.holds("")
	Contains(t, s.diff(try(0)), "+first", "+second")
	Contains(t, s.diff(try(1)), "+first", "b/b")
	Contains(t, s.diff(Selection{SessionID: "s", Try: changes.TryID{Delegation: 1, Number: 1}}), "b/x")
}

func TestNothingLandsWhileADelegationHasTheSession(t *testing.T) {
	s := newSession(t)
	s.delegate(1, Files{"a": "failed\n"})
	release := Must(s.layers.Await(t.Context()))(t)
	Equal(t, s.apply(try(0)), changes.ErrInUse)
	_, err := s.Undo(t.Context(), "s")
	Equal(t, err, changes.ErrInUse)
	Contains(t, s.diff(try(1)), "+failed")
	release()
	Check(t, s.apply(try(0)))
}

func TestADamagedPointerLosesNoTry(t *testing.T) {
	s := newSession(t)
	s.delegate(1, Files{"a": "one\n"}, Files{"a": "two\n"})
	Put(t, s.layers.Dir(), Files{"kept": "?"})
	Fails(t, s.apply(try(0)), "kept is damaged")
	Equal(t, s.layers.Unapplied(), true)
	Check(t, s.apply(try(2)))
	s.holds("./a:two\n")
}
