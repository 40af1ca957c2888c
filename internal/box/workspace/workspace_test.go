package workspace

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// What a container really sees of each kind is tested in package box.

func TestMain(m *testing.M) { Main(m) }

type remoteEngine struct{ *fake.Engine }

func (remoteEngine) Info() engine.Info { return engine.Info{Remote: true} }

func open(t *testing.T, eng engine.Engine, mode policy.Mode, change func(*Request)) (*Workspace, error) {
	h := host.New(env.Process(), io.Discard)
	t.Cleanup(h.Close)
	request := Request{Sandbox: config.Sandbox{Dir: Dir(t, Files{"a": ""}), Policy: policy.Default()}, Notify: func(string) {}, Tell: func(string) {}, Progress: func(string) {}}
	request.Policy.Mode = mode
	change(&request)
	w, err := Open(t.Context(), h, request, func() (platform.Platform, error) {
		return platform.Platform{Engine: eng, Owner: Must(h.Owner())(t)}, nil
	})
	if err == nil {
		t.Cleanup(func() {
			w.Leave()
			Check(t, w.Close(context.Background()))
		})
	}
	return w, err
}

func start(t *testing.T, s *Workspace) *link.Link {
	l := Must(s.Start(t.Context(), func(ctx context.Context, setup ContainerSpec) (*link.Link, error) {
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
		{local, policy.ReadOnly, CopyKind, CopyKind},
		{local, policy.ReadWrite, BindKind, OverlayKind},
		{local, policy.Staged, "", OverlayKind},
		{local, policy.Staged, CopyKind, CopyKind},
		{remote, policy.ReadOnly, "", CopyKind},
		{remote, policy.Staged, "", CopyKind},
		{remote, policy.Staged, BindKind, `"bind" needs an engine on this machine`},
		{remote, policy.ReadWrite, "", CopyKind},
	} {
		w, err := open(t, c.engine, c.mode, func(r *Request) { r.Workspace = c.asked })
		if strings.Contains(c.want, " ") {
			Fails(t, err, c.want)
			continue
		}
		Check(t, err)
		Equal(t, w.Choice().Kind, c.want)
		Equal(t, w.asked.Workspace, c.asked)
	}
	w := Must(open(t, remote, policy.Staged, func(r *Request) { r.Scratch = &Scratch{} }))(t)
	Equal(t, w.Choice().Kind, ScratchKind)
}

func TestChurnTurnsAnOverlayIntoACopy(t *testing.T) {
	w := Must(open(t, &fake.Engine{}, policy.Staged, func(*Request) {}))(t)
	for range churnRestarts {
		l := start(t, w)
		Equal(t, w.Choice().Kind, OverlayKind)
		Check(t, w.Stop(t.Context(), l, false))
		Check(t, l.Close())
		w.CoverLost()
	}
	start(t, w)
	Equal(t, w.Choice().Kind, CopyKind)
}

// A closing notes that its kind was closed.
type closing struct {
	kind
	closed *bool
}

func (c closing) close(ctx context.Context) error {
	*c.closed = true
	return c.kind.close(ctx)
}

func TestAKindThatIsReplacedIsClosed(t *testing.T) {
	w := Must(open(t, &fake.Engine{}, policy.Staged, func(*Request) {}))(t)
	closed := false
	w.kind = closing{kind: w.kind, closed: &closed}
	for range churnRestarts {
		w.CoverLost()
	}
	start(t, w)
	Equal(t, closed, true)
}
