package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

var mirrored = withKind(workspace.MirrorKind)

func needsMirrors(t *testing.T) {
	if testCluster() != nil {
		t.Skip("a cluster keeps no mirror")
	}
	t.Parallel()
}

// listAll prints each path with its type, mode and content.
const listAll = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs -r cat`

// showsProject checks that a sandbox has just what the host has.
func (b *testBox) showsProject() {
	b.t.Helper()
	Equal(b.t, b.ok("export LC_ALL=C; "+listAll), Host(b.t, b.config.Dir, "sh", "-c", "export LC_ALL=C; "+listAll))
}

func testVolumes(t testing.TB) *volumes.Store {
	return Must(volumes.Open(testHost.Env, Must(testHost.Docker(t.Context()))(t)))(t)
}

// mirrorsOf names the project's mirrors on the engine.
func mirrorsOf(t testing.TB, dir string) (names []string) {
	for _, item := range Must(testVolumes(t).List(t.Context()))(t) {
		if item.Project == dir && item.Kind == volumes.Mirror {
			names = append(names, item.Name)
		}
	}
	return names
}

// inMirror runs a script in the volume of the project's one mirror.
func inMirror(t *testing.T, dir, script string) string {
	names := mirrorsOf(t, dir)
	Equal(t, len(names), 1)
	b := open(t, "/volume", func(c *Config) {
		c.Scratch = &Scratch{}
		c.adjust = func(spec *engine.Spec) {
			spec.Mounts = append(spec.Mounts, engine.Mount{Kind: engine.Kept, Source: names[0], Target: "/volume", Writable: true})
		}
	})
	defer func() { Check(t, b.Close()) }()
	return b.ok(script)
}

// A meteredEngine counts the bytes that go to its helpers, and can cut one off.
type meteredEngine struct {
	engine.Engine
	sent, helpers atomic.Int64
	// cutAfter, if set, is how many bytes the next helper that gets so many takes.
	cutAfter atomic.Int64
	// adjust changes each helper.
	adjust func(*engine.Spec)
}

type meteredContainer struct {
	engine.Container
	meter *meteredEngine
}

func (m *meteredEngine) option(c *Config) {
	c.wrapEngine = func(eng engine.Engine) engine.Engine {
		m.Engine = eng
		return m
	}
}

func (m *meteredEngine) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	if len(spec.Mounts) != 1 || !strings.HasPrefix(spec.Mounts[0].Target, wire.VolumeDir) {
		return m.Engine.Start(ctx, spec)
	}
	m.helpers.Add(1)
	if m.adjust != nil {
		m.adjust(&spec)
	}
	started, err := m.Engine.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	return meteredContainer{started, m}, nil
}

func (c meteredContainer) Write(p []byte) (int, error) {
	if limit := c.meter.cutAfter.Load(); c.meter.sent.Add(int64(len(p))) > limit && limit > 0 {
		c.meter.cutAfter.Store(0)
		return 0, errors.Join(io.ErrClosedPipe, c.Close())
	}
	return c.Container.Write(p)
}

// visit opens a mirrored sandbox, checks that it shows the project, and closes it.
func visit(t *testing.T, dir string) {
	t.Helper()
	b := open(t, dir, mirrored)
	b.showsProject()
	Check(t, b.Close())
}

const everyKindOfEdit = `echo more >> edit; rm gone; rm -r old; chmod +x tool; chmod 700 closed; mv moved elsewhere
	rm swap; mkdir -p swap/deep; echo inside > swap/deep/f; rm -r dir; echo now a file > dir; ln -sf edit link; mkdir empty
	rm -r redo; mkdir redo; echo again > redo/two
	touch -r same stamp; echo B > same; touch -r stamp same; rm stamp`

func editable(t *testing.T) string {
	return Dir(t, Files{"edit": "e\n", "gone": "g\n", "old/sub/a": "a\n", "tool": "t\n", "closed/c": "c\n", "moved/sub/m": "m\n", "swap": "s\n",
		"dir/x": "x\n", "link": "l\n", "redo/one": "1\n", "same": "A\n", "deep/er/still/kept": "k\n"})
}

func TestMirrorIsSentOnlyTheDifference(t *testing.T) {
	needsMirrors(t)
	dir := editable(t)
	Put(t, dir, Files{"large": strings.Repeat("\n", 1<<20)})
	var progress []string
	meter := &meteredEngine{}
	read := func() {
		// Each time as another process would, which has only the state directory to go by.
		h := host.New(env.Process(), io.Discard)
		defer h.Close()
		described := Config{Sandbox: config.Sandbox{Dir: dir, Policy: policy.Default()}, Progress: func(line string) { progress = append(progress, line) }}
		mirrored(&described)
		meter.option(&described)
		b := &testBox{t: t, Sandbox: Must(Open(t.Context(), h, described))(t)}
		defer func() { Check(t, b.Close()) }()
		const script = "export LC_ALL=C; find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -printf '%p %Ts ' -exec cksum {} ';' | sort"
		Equal(t, b.ok(script), Host(t, dir, "sh", "-c", script))
	}
	read()
	Contains(t, strings.Join(progress, "\n"), "to the engine, once: 13 files, 1MiB")
	progress = nil

	meter.helpers.Store(0)
	read()
	Equal(t, meter.helpers.Load(), 0)

	meter.sent.Store(0)
	Host(t, dir, "sh", "-ec", everyKindOfEdit)
	read()
	Equal(t, meter.sent.Load() < 100<<10, true)
	Equal(t, progress, nil)
	Equal(t, len(mirrorsOf(t, dir)), 1)
}

func TestHiddenFileNeverStaysInAMirror(t *testing.T) {
	needsMirrors(t)
	dir := Repo(t, Files{"data/rows": canary + " rows", "plain": "plain"})
	Put(t, dir, Files{".env": canary + " env", "notes": canary + " notes"})
	Host(t, dir, "git", "remote", "add", "origin", "https://me:"+canary+"@example.com/x.git")
	const search = "grep -rl " + canary + " . | sort || true"
	b := open(t, dir, mirrored)
	Contains(t, b.ok("git remote -v"), "example.com")
	Check(t, b.Close())
	Equal(t, inMirror(t, dir, search), "./tree/data/rows\n./tree/notes\n")

	Check(t, os.Symlink("notes", dir+"/.env.local"))
	b = open(t, dir, mirrored, func(c *Config) { c.Policy.Hide = []policy.Pattern{{Dir: dir, Glob: "data/"}} })
	Equal(t, b.ok(search), "")
	Check(t, b.Close())
	Equal(t, inMirror(t, dir, search), "")
}

func TestViewStaysWhileAnotherSessionStarts(t *testing.T) {
	needsMirrors(t)
	for _, mode := range []policy.Mode{policy.ReadOnly, policy.Staged} {
		dir := editable(t)
		Put(t, dir, Files{"data": canary})
		script := "export LC_ALL=C; " + listAll
		first := open(t, dir, mirrored, withMode(mode))
		first.ok("true")
		before := Host(t, dir, "sh", "-c", script)
		Host(t, dir, "sh", "-ec", everyKindOfEdit+"; mv data .env")

		second := open(t, dir, mirrored, withMode(mode))
		Equal(t, second.ok("grep -rls "+canary+" . /.paddock || true"), "")
		Contains(t, first.sh("grep -rls "+canary+" /.paddock"), "tree/data") // the control: there it could be found
		Check(t, os.Remove(dir+"/.env"))
		second.showsProject()
		Equal(t, first.ok(script), before)
		Check(t, first.Close())
		second.showsProject()
		Check(t, second.Close())

		visit(t, dir)
		Equal(t, inMirror(t, dir, "cat tree/same; test ! -e tree/data"), "B\n")
	}
}

func TestBaseIsWhatTheMirrorWasSent(t *testing.T) {
	needsMirrors(t)
	dir := Dir(t, Files{"edited": "old\n", "removed": "r\n", "alike": "a\n"})
	visit(t, dir)
	other := open(t, dir, mirrored) // so that the next has a delta
	other.ok("true")
	Put(t, dir, Files{"edited": tenLines})
	s := openStaged(t, dir, workspace.MirrorKind)
	s.ok("true")
	s.user("sed -i 1iuser edited; echo user >> removed; echo both >> alike")
	s.ok("echo delegate >> edited; rm removed; echo both >> alike")
	Equal(t, s.status(), []string{" M alike", " M edited", " D removed"})
	Lacks(t, s.review().Diff(), "user")
	Fails(t, s.apply(), "removed: it changed in the project")
	s.user("echo a > alike")
	Check(t, s.apply("edited", "alike"))
	Equal(t, snapshot(t, dir), Files{"edited": "user\n" + tenLines + "delegate\n", "removed": "r\nuser\n", "alike": "a\nboth\n"})
}

func TestDirectoriesThatSwapNamesAreSeen(t *testing.T) {
	needsMirrors(t)
	dir := Dir(t, Files{"a/f": "a", "a/sub/g": "1", "b/f": "b", "b/sub/g": "2"})
	s := openStaged(t, dir, workspace.MirrorKind)
	s.ok("mv a t; mv b a; mv t b")
	Equal(t, s.status(), []string{" M a/f", " M a/sub/g", " M b/f", " M b/sub/g"})
	s.ok("mv a t; mv b a; mv t b")
	Equal(t, s.status(), nil)
}

func TestDamagedMirrorIsFilledAnew(t *testing.T) {
	needsMirrors(t)
	slotFile := func(t *testing.T, dir, name string) string {
		for _, file := range Must(filepath.Glob(Must(testHost.Env.StateDir("volumes"))(t) + "/*/volume"))(t) {
			if named, _ := os.ReadFile(file); slices.Contains(mirrorsOf(t, dir), string(named)) {
				return filepath.Join(filepath.Dir(file), name)
			}
		}
		t.Fatal("no slot")
		return ""
	}
	for name, damage := range map[string]func(t *testing.T, dir string){
		"removed": func(t *testing.T, dir string) { Host(t, "", "docker", "volume", "rm", mirrorsOf(t, dir)[0]) },
		"emptied": func(t *testing.T, dir string) { inMirror(t, dir, "rm -r /volume/*") },
		"no tree": func(t *testing.T, dir string) { inMirror(t, dir, "rm -r /volume/tree") },
		"half":    func(t *testing.T, dir string) { inMirror(t, dir, "rm /volume/stamp /volume/tree/tool") },
		"older":   func(t *testing.T, dir string) { inMirror(t, dir, "echo other | tee /volume/stamp /volume/tree/tool") },
		"manifest cut": func(t *testing.T, dir string) {
			Check(t, os.Truncate(slotFile(t, dir, "manifest-1"), 200))
		},
	} {
		for _, edit := range []string{"true", "echo more >> edit"} {
			t.Run(name+" "+edit[:4], func(t *testing.T) {
				t.Parallel()
				dir := editable(t)
				visit(t, dir)
				damage(t, dir)
				Host(t, dir, "sh", "-ec", edit)
				visit(t, dir)
				Equal(t, len(mirrorsOf(t, dir)), 1)
			})
		}
	}
}

func TestUpdateThatIsCutOffIsRepaired(t *testing.T) {
	needsMirrors(t)
	dir := editable(t)
	visit(t, dir)
	Host(t, dir, "sh", "-ec", everyKindOfEdit+"; head -c 4M /dev/urandom > large")
	meter := &meteredEngine{}
	meter.cutAfter.Store(1 << 20)
	b := open(t, dir, mirrored, meter.option)
	Equal(t, b.ok("cksum large; cat same"), Host(t, dir, "sh", "-c", "cksum large; cat same"))
	Equal(t, meter.cutAfter.Load(), 0)
}

func TestFullDiskOfTheEngineLeavesNoHalfMirror(t *testing.T) {
	needsMirrors(t)
	dir := editable(t)
	Put(t, dir, Files{"large": strings.Repeat("x", 4<<20)})
	full := &meteredEngine{adjust: func(spec *engine.Spec) {
		spec.Mounts[0] = engine.Mount{Kind: engine.Tmpfs, Target: spec.Mounts[0].Target, Writable: true, Size: 1 << 20}
	}}
	described := Config{Sandbox: config.Sandbox{Dir: dir, Policy: policy.Default()}}
	mirrored(&described)
	full.option(&described)
	_, err := Open(t.Context(), testHost, described)
	Fails(t, err, "no room for a mirror of "+dir, "paddock prune")
	Equal(t, errors.Is(err, ErrUnavailable), true)
	Equal(t, mirrorsOf(t, dir), nil)
	Check(t, os.Remove(dir+"/large"))
	visit(t, dir)
}

func TestSessionsThatStartAtOnceShareOneMirror(t *testing.T) {
	needsMirrors(t)
	dir := editable(t)
	for round := range 2 {
		Put(t, dir, Files{"edit": fmt.Sprintln(round)})
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() { visit(t, dir) })
		}
		all.Wait()
		Equal(t, len(mirrorsOf(t, dir)), 1)
	}
}

// A start that fails is tried again, which would hide an engine that mounts a layer's volumes in the wrong order.
func TestStagedMirrorStartsAtTheFirstTry(t *testing.T) {
	needsMirrors(t)
	dir := Dir(t, Files{"f": ""})
	for range 12 {
		var starts atomic.Int32
		b := open(t, dir, mirrored, withMode(policy.Staged), func(c *Config) { c.adjust = func(*engine.Spec) { starts.Add(1) } })
		b.ok("echo more >> f")
		Check(t, b.Close())
		Equal(t, starts.Load(), 1)
	}
}

func TestStaleMirrorsGoByThemselves(t *testing.T) {
	needsMirrors(t)
	kept, gone, old, busy := Dir(t, nil), Dir(t, nil), Dir(t, nil), Dir(t, nil)
	for _, dir := range []string{kept, gone, old} {
		visit(t, dir)
	}
	running := open(t, busy, mirrored)
	running.ok("true")
	for _, file := range Must(filepath.Glob(Must(testHost.Env.StateDir("volumes"))(t) + "/*/volume"))(t) {
		if named, _ := os.ReadFile(file); slices.Contains(mirrorsOf(t, old), string(named)) {
			Check(t, os.Chtimes(file, time.Time{}, time.Now().Add(-volumes.Life-time.Hour)))
		}
	}
	Check(t, errors.Join(os.Remove(gone), os.Remove(busy)))
	Eventually(t, patience, "they are gone", func() bool {
		_ = testVolumes(t).Sweep(t.Context()) // other tests sweep too
		return len(mirrorsOf(t, gone))+len(mirrorsOf(t, old)) == 0
	})
	Equal(t, len(mirrorsOf(t, kept)), 1)
	Equal(t, len(mirrorsOf(t, busy)), 1)
	running.ok("ls")
}

// TestChoiceSuitsTheEngine expects a bind, unless PADDOCK_TEST_NO_BIND has words of the reason against one.
func TestChoiceSuitsTheEngine(t *testing.T) {
	needsMirrors(t)
	choose := func(dir string, options ...option) workspace.Choice {
		described := Config{Sandbox: config.Sandbox{Dir: dir, Policy: policy.Default()}}
		for _, apply := range options {
			apply(&described)
		}
		return Must(Choose(t.Context(), testHost, described))(t)
	}
	dir := Dir(t, Files{"f": ""})
	reason := os.Getenv("PADDOCK_TEST_NO_BIND")
	choice := choose(dir)
	Equal(t, choice.Kind == workspace.MirrorKind, reason != "")
	Contains(t, choice.Reason, cmp.Or(reason, "shares this machine's kernel"))
	Equal(t, mirrorsOf(t, dir), nil)
	Equal(t, choose(dir, mirrored), workspace.Choice{Kind: workspace.MirrorKind, Reason: "the settings ask for a mirror"})
	if reason == "" && os.Getuid() == 0 {
		Contains(t, fmt.Sprint(choose(caseless(t, Files{"f": ""}))), "mirror", "ignores letter case")
	}
}
