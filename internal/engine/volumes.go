package engine

import (
	"context"
	"errors"
)

// ErrNoVolume is returned for a volume that the engine does not have.
var ErrNoVolume = errors.New("no such volume")

// Volumes is an engine's store of volumes that outlast containers.
type Volumes interface {
	CreateVolume(ctx context.Context, name string, labels map[string]string) (KeptVolume, error)
	// Volume returns ErrNoVolume if the store lacks it.
	Volume(ctx context.Context, name string) (KeptVolume, error)
	// ListVolumes returns those that have a label.
	ListVolumes(ctx context.Context, label string) ([]KeptVolume, error)
	// VolumeSizes returns the bytes that each volume takes, by name. It is slow: the engine walks them all.
	VolumeSizes(ctx context.Context) (map[string]int64, error)
	// RemoveVolume returns ErrInUse if a container has it. One that is gone already is no error.
	RemoveVolume(ctx context.Context, name string) error
}

// KeptVolume is an entry of that store.
type KeptVolume struct {
	Name string
	// Path is where its files are on the engine's machine.
	Path   string
	Labels map[string]string
}

// Mount returns a mount of the volume that can only be read.
func (v KeptVolume) Mount(target string) Mount {
	return Mount{Kind: Kept, Source: v.Name, Target: target}
}
