// Package image makes the images of sandboxes. Each is named by the hash of its inputs, and is made once,
// however many goroutines and processes ask for it.
package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/host/process"
)

// Store is an engine's images. Its methods may be called concurrently.
type Store struct {
	engine       engine.Engine
	env          env.Env
	guestVersion func() string
	owner        func() (*process.Owner, error)

	mu sync.Mutex
	// flights holds the pulls and builds in progress.
	flights map[string]*flight

	// taskBuilds is held while the image of an evaluation's task is made.
	taskBuilds sync.Mutex
}

// NewStore returns the store of an engine's images.
func NewStore(e env.Env, eng engine.Engine, owner func() (*process.Owner, error)) *Store {
	return &Store{engine: eng, env: e, guestVersion: sync.OnceValue(hashGuestSource), owner: owner, flights: map[string]*flight{}}
}

// Producer pulls or builds an image.
type Producer func(ctx context.Context, progress func(string)) error

// ensure returns the named image, after produce has made it if it was missing.
// The resolver's progress, which may be nil, is told the title and what the caller waits for.
// If ctx ends first, the work goes on for the next caller.
func (r resolver) ensure(ctx context.Context, name, title string, produce Producer) (engine.Image, error) {
	image, err := r.engine.Image(ctx, name)
	if !errors.Is(err, engine.ErrNoImage) {
		return image, err
	}
	key := Hash(r.engine.Info().Address, name)
	err = r.once(ctx, key, title, r.progress, func(ctx context.Context, progress func(string)) error {
		// Another process may have held the lock to make this very image.
		if _, err := r.engine.Image(ctx, name); !errors.Is(err, engine.ErrNoImage) {
			return err
		}
		return produce(ctx, progress)
	})
	if err != nil {
		return engine.Image{}, err
	}
	return r.engine.Image(ctx, name)
}

// Name names an image by all that it is made from.
func Name(kind string, inputs ...string) string {
	return engine.Repository + ":" + kind + "-" + Hash(inputs...)
}

// Hash tells any two lists apart.
func Hash(inputs ...string) string {
	sum := sha256.New()
	for _, input := range inputs {
		fmt.Fprintf(sum, "%d:%s", len(input), input)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}
