package image

import (
	"cmp"
	"context"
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
