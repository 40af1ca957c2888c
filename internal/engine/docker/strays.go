package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	cerrdefs "github.com/containerd/errdefs"

	"github.com/paddock/paddock/internal/text"
)

// An engine that is stopping makes a volume, and then fails to store its labels. No filter finds that volume,
// so its name is kept on this machine until a sweep can remove it.

// anonymousName is what the engine calls a volume that it has named itself. Only its error tells that name.
var anonymousName = text.Pattern(`\b[0-9a-f]{64}\b`)

func (d *Engine) straysDir() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(d.info.Address)))
}

// noteStrayVolumes remembers the volumes of a container that could not be created.
func (d *Engine) noteStrayVolumes(named []string, failure error) {
	for _, name := range append(anonymousName().FindAllString(failure.Error(), -1), named...) {
		if dir, err := d.env.StateDir("stray-volumes", d.straysDir()); err == nil {
			_ = os.WriteFile(filepath.Join(dir, name), nil, 0o600) // the failure that matters is the engine's
		}
	}
}

func (d *Engine) removeStrayVolumes(ctx context.Context) error {
	state, err := d.env.StateDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(state, "stray-volumes", d.straysDir())
	strays, _ := os.ReadDir(dir) // mostly there is none
	for _, stray := range strays {
		if failure := d.client.VolumeRemove(ctx, stray.Name(), false); failure == nil || cerrdefs.IsNotFound(failure) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, stray.Name())))
		}
	}
	return err
}
