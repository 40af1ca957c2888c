// Package imagecache makes an image once, however many goroutines and processes ask for it, under the hash of its inputs.
package imagecache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/engine"
)

// Cache is an engine's images.
type Cache struct {
	Engine engine.Engine
	// Progress, which may be nil, is told what a caller waits for.
	Progress func(line string)
}

// Producer pulls or builds an image.
type Producer func(ctx context.Context, progress func(string)) error

// Ensure returns the named image, after produce has made it if it was missing. If ctx ends first, the work goes on for the next caller.
func (c Cache) Ensure(ctx context.Context, name, title string, produce Producer) (engine.Image, error) {
	image, err := c.Engine.Image(ctx, name)
	if !errors.Is(err, engine.ErrNoImage) {
		return image, err
	}
	err = once(ctx, Hash(c.Engine.Info().Address, name), title, c.Progress, func(ctx context.Context, progress func(string)) error {
		// Another process may have held the lock to make this very image.
		if _, err := c.Engine.Image(ctx, name); !errors.Is(err, engine.ErrNoImage) {
			return err
		}
		return produce(ctx, progress)
	})
	if err != nil {
		return engine.Image{}, err
	}
	return c.Engine.Image(ctx, name)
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
