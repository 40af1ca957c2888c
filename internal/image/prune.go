package image

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/engine"
)

// List returns the images that Paddock has built, newest first, which puts an image before the one that it is built on.
func (s *Store) List(ctx context.Context) ([]engine.Image, error) {
	built, err := s.engine.List(ctx)
	slices.SortFunc(built, func(a, b engine.Image) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(b.Name, a.Name))
	})
	return built, err
}

// Prune removes the images that Paddock has built and no container uses, and tells report of each as it goes.
func (s *Store) Prune(ctx context.Context, report func(name string, inUse bool)) error {
	built, err := s.List(ctx)
	if err != nil {
		return err
	}
	for _, image := range built {
		err := s.engine.RemoveImage(ctx, image.Name)
		inUse := errors.Is(err, engine.ErrInUse)
		if err != nil && !inUse {
			return err
		}
		report(image.Name, inUse)
	}
	return nil
}
