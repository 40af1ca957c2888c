package fake

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
)

// Volumes is a store of volumes that hold no files. It is not safe for concurrent use.
type Volumes struct {
	// Volumes is nil, so a question about sizes panics.
	engine.Volumes
	// ByName holds all that exist.
	ByName map[string]engine.KeptVolume
	// Mounted names one that a container has, which cannot be removed.
	Mounted string
}

// WithVolumes returns an engine that keeps volumes, and its store.
func WithVolumes() (*Engine, *Volumes) {
	store := &Volumes{ByName: map[string]engine.KeptVolume{}}
	return &Engine{volumes: store}, store
}

// CreateVolume implements engine.Volumes.
func (v *Volumes) CreateVolume(_ context.Context, name string, labels map[string]string) (engine.KeptVolume, error) {
	v.ByName[name] = engine.KeptVolume{Name: name, Path: "/volumes/" + name, Labels: labels}
	return v.ByName[name], nil
}

// Volume implements engine.Volumes.
func (v *Volumes) Volume(_ context.Context, name string) (engine.KeptVolume, error) {
	volume, found := v.ByName[name]
	if !found {
		return volume, engine.ErrNoVolume
	}
	return volume, nil
}

// ListVolumes implements engine.Volumes.
func (v *Volumes) ListVolumes(_ context.Context, label string) (found []engine.KeptVolume, _ error) {
	for _, volume := range v.ByName {
		if volume.Labels[label] != "" {
			found = append(found, volume)
		}
	}
	return found, nil
}

// RemoveVolume implements engine.Volumes.
func (v *Volumes) RemoveVolume(_ context.Context, name string) error {
	if name == v.Mounted {
		return engine.ErrInUse
	}
	delete(v.ByName, name)
	return nil
}
