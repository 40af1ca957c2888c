package prune

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	. "github.com/paddock/paddock/internal/testenv"
)

// Sessions and mirrors are pruned in package e2e. Images are not, since its other tests need them.

func TestMain(m *testing.M) { Main(m) }

// An imageEngine has images, of which containers use some.
type imageEngine struct {
	fake.Engine
	images []engine.Image
	used   []string
}

func (e *imageEngine) List(context.Context) ([]engine.Image, error) {
	return slices.Clone(e.images), nil
}
func (e *imageEngine) ImagesInUse(context.Context) ([]string, error) { return e.used, nil }

func (e *imageEngine) RemoveImage(_ context.Context, name string) error {
	e.images = slices.DeleteFunc(e.images, func(image engine.Image) bool { return image.Name == name })
	return nil
}

func TestImagesAndCheckoutsGoOnlyWhenNoSandboxRuns(t *testing.T) {
	state := Dir(t, Files{"kept/session/only-copy": "123"})
	eng := &imageEngine{images: []engine.Image{{ID: "1", Name: "base", Size: 7, Created: 1}, {ID: "2", Name: "top", Size: 9, Created: 2}}}
	h := host.New(env.Process().With("PADDOCK_STATE_DIR", state), io.Discard)
	h.StandIn = eng
	defer h.Close()
	manager := session.NewManager(h)
	defer manager.Close()
	Put(t, h.Env.CheckoutDir(), Files{"revision/file": "1234"})
	want := func(stays string) []Item {
		return []Item{{"saved", state + "/kept", 3, "yours to delete"}, {"image", "top", 9, stays}, {"image", "base", 7, stays},
			{"checkouts", h.Env.CheckoutDir(), 4, stays}}
	}

	eng.used = []string{"2"}
	Equal(t, Must(Run(t.Context(), manager, Options{}))(t), want("a sandbox is running"))
	eng.used = []string{"of another program"}
	Equal(t, Must(Run(t.Context(), manager, Options{DryRun: true}))(t), want(""))
	Equal(t, Must(Run(t.Context(), manager, Options{}))(t), want(""))
	Equal(t, Must(Run(t.Context(), manager, Options{}))(t), want("")[:1])
	Equal(t, fsinfo.Exists(state+"/kept/session/only-copy"), true)
}
