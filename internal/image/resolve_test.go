package image

import (
	"context"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/fake"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

// Pulls and builds are tested in package e2e.

func TestMain(m *testing.M) { Main(m) }

// A stockedEngine has just these images.
type stockedEngine struct {
	fake.Engine
	names []string
}

func (e *stockedEngine) Image(_ context.Context, name string) (engine.Image, error) {
	if !slices.Contains(e.names, name) {
		return engine.Image{}, engine.ErrNoImage
	}
	return engine.Image{Name: name}, nil
}

func TestBaseThatTheEngineHasSparesAPull(t *testing.T) {
	choose := func(chosen string, stock ...string) string {
		store := NewStore(env.Process().With("PADDOCK_BASE_IMAGE", chosen), &stockedEngine{names: stock}, nil)
		return resolver{Store: store}.defaultBase(t.Context(), "usual")
	}
	Equal(t, choose(""), "usual")
	Equal(t, choose("", earlierBase), earlierBase)
	Equal(t, choose("", earlierBase, "usual"), "usual")
	Equal(t, choose("chosen", earlierBase), "chosen")
}
