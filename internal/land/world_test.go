package land

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/session/tries"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// A world is a repository with sessions, whose tests are a stand-in: each line "use X" is a test that passes
// if some file has the line "def X".
type world struct {
	Sessions
	t                  *testing.T
	dir, state, config string
	// runs counts those of the whole suite, and during is called at each run.
	runs   atomic.Int32
	during func()
}

func newWorld(t *testing.T, files Files) *world {
	return openWorld(t, Repo(t, files), t.TempDir(), t.TempDir())
}

func openWorld(t *testing.T, dir, state, config string) *world {
	h := host.New(env.Process().With("PADDOCK_STATE_DIR", state).With("PADDOCK_CONFIG_DIR", config), io.Discard)
	w := &world{Sessions: Sessions{Host: h, History: history.New(h)}, t: t, dir: dir, state: state, config: config}
	w.checker = func(config box.Config) workcopy.Checker {
		return &memcopy.Project{Files: filesIn(config.Dir), Suite: w.suite}
	}
	t.Cleanup(func() { Check(t, w.History.Close()) })
	return w
}

func filesIn(dir string) Files {
	files := Files{}
	for file := range repo.Unignored(dir) {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		files[file] = string(content)
	}
	return files
}

// undefined returns whether each name that is used has no definition.
func undefined(files Files) map[string]bool {
	lines := strings.Split(strings.ReplaceAll(strings.Join(slices.Collect(maps.Values(files)), "\n"), "\r", ""), "\n")
	all := map[string]bool{}
	for _, line := range lines {
		if name, isUse := strings.CutPrefix(line, "use "); isUse {
			all[name] = !slices.Contains(lines, "def "+name)
		}
	}
	return all
}

func failing(files Files) (names []string) {
	for name, fails := range undefined(files) {
		if fails {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) suite(ctx context.Context, files memcopy.Files, check workcopy.Check) (run box.Verification, _ error) {
	if check.Only.All() {
		w.runs.Add(1)
	}
	if w.during != nil {
		w.during()
	}
	run.Opened = check.Watch
	all := undefined(files)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		result := wire.TestResult{Runner: wire.PythonRunner, Suite: "test_all.py", File: "test_all.py", Name: name, Key: name, Status: wire.TestPassed}
		if all[name] {
			result.Status, result.Output, run.Code = wire.TestFailed, name+" is not defined", 1
		}
		run.Tests = append(run.Tests, result)
	}
	return run, ctx.Err()
}

func (w *world) layer(id string) changes.Layer {
	return Must(Must(changes.LayersNamed(w.Host.Env, id))(w.t).Kept())(w.t)
}

// write records a delegate's call. An empty file is deleted.
func (w *world) write(id string, files Files) {
	layer := w.layer(id)
	Check(w.t, layer.Recorder(nil).Record(func() (seen changes.Observation, _ error) {
		seen.Arrivals = func(changes.Wanted) ([]changes.Touch, error) { return nil, nil }
		for name, content := range files {
			touch := changes.Touch{Path: wire.Path(name)}
			if content != "" {
				touch.Ours = Must(layer.Objects().Store(patch.Regular, strings.NewReader(content)))(w.t)
			}
			seen.Touches = append(seen.Touches, touch)
		}
		return seen, nil
	}))
}

// stage makes a finished session, whose verdict is that it has passed on the project as it is.
func (w *world) stage(id string, files Files) { w.stageIn(w.dir, id, files) }

func (w *world) stageIn(dir, id string, files Files) {
	t := w.t
	stored := &store.Session{ID: id}
	stored.Dir, stored.Layer, stored.Verify, stored.Mode = dir, id, "check", "staged"
	r := &history.Recorder{Session: stored, Row: store.Delegation{Task: "Do " + id + "."}}
	Check(t, w.History.Begin(t.Context(), []*history.Recorder{r}))
	layer := w.layer(id)
	Check(t, layer.Create(dir))
	Check(t, layer.Update(func(state *changes.State) error {
		state.Since = time.Now().Add(time.Hour)
		return nil
	}))
	w.write(id, files)
	Check(t, layer.RecordCheck(changes.Checked{Subject: Must(layer.Subject(dir))(t), Command: "check", Verdict: "passed"}, changes.Generated{}))
	result := tries.Result{Verify: &store.Verification{Verdict: store.Passed, Summary: "all is well"}}
	result.Changes.Summary = &store.Changes{Files: len(files)}
	r.Finish(result, false)
}

func of(ids ...string) (request Request) {
	for _, id := range ids {
		request.Sessions = append(request.Sessions, Selection{SessionID: id})
	}
	return request
}

func onto(branch string, ids ...string) Request {
	request := of(ids...)
	request.Branch = branch
	return request
}

func (w *world) land(request Request) Landing {
	w.t.Helper()
	return Must(w.Apply(w.t.Context(), request))(w.t)
}

// lands expects all to land, after that many runs of the whole suite.
func (w *world) lands(request Request, runs int32) Landing {
	w.t.Helper()
	w.runs.Store(0)
	landing := w.land(request)
	Check(w.t, landing.Err())
	Equal(w.t, w.runs.Load(), runs)
	return landing
}

// refuses expects nothing to land.
func (w *world) refuses(request Request, parts ...string) {
	w.t.Helper()
	before := w.all()
	landing, err := w.Apply(w.t.Context(), request)
	Fails(w.t, cmp.Or(err, landing.Err()), parts...)
	Equal(w.t, w.all(), before)
}

// all describes the files, the index and every ref.
func (w *world) all() string {
	return fmt.Sprint(filesIn(w.dir)) + w.git("ls-files --stage; git symbolic-ref HEAD; git for-each-ref")
}

func (w *world) git(script string) string {
	w.t.Helper()
	return Host(w.t, w.dir, "sh", "-ec", "git "+script)
}

// on returns the files of a commit.
func (w *world) on(revision string) Files {
	dir := w.t.TempDir()
	w.git("archive " + revision + " | tar x -C " + dir)
	return filesIn(dir)
}

func (w *world) stale(id string) string {
	return Must(w.History.Standing(w.t.Context(), Must(w.History.View(w.t.Context(), id))(w.t)))(w.t).Stale
}

// numbered returns lines that are far enough apart for edits to merge.
func numbered(replaced map[int]string) (content string) {
	for i := 1; i <= 30; i++ {
		content += cmp.Or(replaced[i], strconv.Itoa(i)) + "\n"
	}
	return content
}
