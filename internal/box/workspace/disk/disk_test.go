package disk

import (
	"context"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func guardOf(t *testing.T, size Measurer) (*Guard, *fake.Engine) {
	eng := &fake.Engine{}
	l := testenv.Must(link.Dial(t.Context(), eng, engine.Spec{}, wire.Hello{}))(t)
	t.Cleanup(func() { testenv.Check(t, l.Close()) })
	return &Guard{sizes: []Measurer{size}, link: l, limit: 100}, eng
}

func TestLayerThatCannotBeMeasuredStopsItsWriters(t *testing.T) {
	guard, eng := guardOf(t, func(context.Context, *link.Link) (int64, error) { return 0, os.ErrPermission })
	for range maxBlind - 1 {
		testenv.Check(t, guard.AfterCall(t.Context()))
	}
	testenv.Fails(t, guard.AfterCall(t.Context()), "cannot be measured")
	testenv.Fails(t, guard.Full(), "limits.disk")
	testenv.Equal(t, eng.Events(), []string{"start 1", "kill all 1"})
}

func TestACommandThatFreesRoomIsNotStopped(t *testing.T) {
	size := int64(200)
	guard, _ := guardOf(t, func(context.Context, *link.Link) (int64, error) { return size, nil })
	testenv.Fails(t, guard.AfterCall(t.Context()), "passed limits.disk")
	size = 150
	testenv.Check(t, guard.AfterCall(t.Context()))
	testenv.Fails(t, guard.Full(), "remove files")
	size = 100
	testenv.Check(t, guard.AfterCall(t.Context()))
	testenv.Check(t, guard.Full())
}
