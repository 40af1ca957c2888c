package image

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
)

// ResolveService returns the image of a service as it was pulled, and that image with the guest.
func (s *Store) ResolveService(
	ctx context.Context, name, platform string, progress func(line string),
) (own, built engine.Image, err error) {
	r := resolver{Store: s, progress: progress}
	r.platform, err = s.platformOf(policy.Policy{Image: policy.Image{Platform: platform}})
	if err != nil {
		return own, built, err
	}
	own, err = r.pulled(ctx, name)
	if err != nil {
		return own, built, err
	}
	built, err = r.withGuest(ctx, own, "", policy.Image{})
	return own, built, err
}
