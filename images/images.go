// Package images turns a policy's choice of image into one that a sandbox can start.
//
// Whatever it builds is named by a hash of all its inputs, so it is built once and never goes stale.
package images

import (
	"context"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/policy"
)

// Resolve returns the name of an image that holds the policy's, its setup and Paddock's guest. It pulls and
// builds what is missing, once however many goroutines and processes ask, and tells progress,
// which may be nil. If ctx ends first, the work goes on for the next caller.
func Resolve(ctx context.Context, p policy.Policy, progress func(line string)) (string, error) {
	store, err := host.Default().Images(ctx)
	if err != nil {
		return "", err
	}
	image, err := store.Resolve(ctx, p, progress)
	return image.Name, err
}
