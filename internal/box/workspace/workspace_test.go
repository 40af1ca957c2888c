package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// What a container really sees of each kind is tested in package box.

func TestMain(m *testing.M) { Main(m) }

type remoteEngine struct{ *fake.Engine }

func (remoteEngine) Info() engine.Info { return engine.Info{Remote: true} }

func openSite(t *testing.T, eng engine.Engine, mode policy.Mode, change func(*Request)) (*Site, error) {
	h := host.New(env.Process(), io.Discard)
	t.Cleanup(h.Close)
	request := Request{Dir: Dir(t, Files{"a": ""}), Policy: policy.Default(), Notify: func(string) {}, Tell: func(string) {}, Progress: func(string) {}}
	request.Policy.Mode = mode
	change(&request)
	site, err := Open(t.Context(), h, request, func() (Platform, error) {
		return Platform{Engine: eng, Owner: Must(h.Owner())(t)}, nil
	})
	if err == nil {
		t.Cleanup(func() {
			site.Leave()
			Check(t, site.Close(context.Background()))
		})
	}
	return site, err
}

func start(t *testing.T, s *Site) *link.Link {
	l := Must(s.Start(t.Context(), func(ctx context.Context, setup Setup) (*link.Link, error) {
		return link.Dial(ctx, s.Engine, engine.Spec{Mounts: setup.Mounts}, setup.Hello)
	}))(t)
	t.Cleanup(func() { Check(t, l.Close()) })
	return l
}

func TestChoiceOfKind(t *testing.T) {
	local := &fake.Engine{}
	remote := remoteEngine{local}
	for _, c := range []struct {
		engine      engine.Engine
		mode        policy.Mode
		asked, want string
	}{
		{local, policy.ReadOnly, "", BindKind},
		{local, policy.ReadOnly, CopyKind, BindKind},
		{local, policy.ReadWrite, OverlayKind, BindKind},
		{local, policy.Staged, "", OverlayKind},
		{local, policy.Staged, CopyKind, CopyKind},
		{remote, policy.ReadOnly, "", CopyKind},
		{remote, policy.Staged, "", CopyKind},
		{remote, policy.Staged, OverlayKind, "an overlay needs an engine on this machine"},
		{remote, policy.ReadWrite, "", `mode "read-write" needs an engine on this machine`},
	} {
		site, err := openSite(t, c.engine, c.mode, func(r *Request) { r.Staging = c.asked })
		if strings.Contains(c.want, " ") {
			Fails(t, err, c.want)
			continue
		}
		Check(t, err)
		Equal(t, site.Choice().Kind, c.want)
		Equal(t, site.asked.Staging, c.asked)
	}
	site := Must(openSite(t, remote, policy.Staged, func(r *Request) { r.Scratch = &Scratch{} }))(t)
	Equal(t, site.Choice().Kind, ScratchKind)
}

func TestChurnTurnsAnOverlayIntoACopy(t *testing.T) {
	site := Must(openSite(t, &fake.Engine{}, policy.Staged, func(*Request) {}))(t)
	for range churnLosses {
		l := start(t, site)
		Equal(t, site.Choice().Kind, OverlayKind)
		Check(t, site.Workspace().Stop(t.Context(), l, false))
		Check(t, l.Close())
		site.CoverLost()
	}
	start(t, site)
	Equal(t, site.Choice().Kind, CopyKind)
}

func TestLayerThatCannotBeMeasuredStopsItsWriters(t *testing.T) {
	eng := &fake.Engine{}
	site := Must(openSite(t, eng, policy.ReadOnly, func(*Request) {}))(t)
	blind := func(context.Context, *link.Link) (int64, error) { return 0, os.ErrPermission }
	guard := &diskGuard{sizes: []measurer{blind}, link: start(t, site), limit: 1 << 20}
	for range maxBlind - 1 {
		guard.check(t.Context())
	}
	Check(t, guard.verdict())
	guard.check(t.Context())
	Fails(t, guard.verdict(), "cannot be measured")
	Fails(t, guard.full(), "limits.disk")
	Equal(t, eng.Events(), []string{"start 1", "kill all 1"})
}

func TestACopyIsCheckedAfterItIsSent(t *testing.T) {
	site := Must(openSite(t, &fake.Engine{}, policy.ReadOnly, func(*Request) {}))(t)
	main := site.project.main()
	sent := func(file string) bool { return file == "a" }
	Check(t, site.project.checkSent(main, sent))

	Check(t, os.Symlink("a", main.dir+"/.env"))
	Equal(t, errors.Is(site.project.checkSent(main, sent), ErrMasksMoved), true)

	Check(t, os.RemoveAll(main.dir))
	Equal(t, errors.Is(site.project.checkSent(main, sent), fs.ErrNotExist), true)
}

func TestBatchesKeepEveryPathInOrder(t *testing.T) {
	long := wire.Path(strings.Repeat("x", batchBytes/2))
	Equal(t, batches([]wire.Path{"a", long, long, "b"}), [][]wire.Path{{"a", long, long}, {"b"}})
	Equal(t, len(batches(nil)), 0)
}

func TestWorktreeFromWindowsFindsItsGitDirectory(t *testing.T) {
	for pointer, want := range map[string]string{
		"gitdir: C:/Users/me/app/.git/worktrees/w\r\n": "gitdir: /c/Users/me/app/.git/worktrees/w\n",
		"gitdir: /home/me/app/.git/worktrees/w\n":      "",
		"gitdir: ../app/.git/worktrees/w\n":            "",
	} {
		standIn := ""
		for _, m := range gitPointer(&tree{dir: Dir(t, Files{".git": pointer})}) {
			standIn += m.Content
		}
		Equal(t, standIn, want)
	}
}
