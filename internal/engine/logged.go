package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Logged returns an engine that logs each call, with its time and its error.
// Variables and build arguments are left out, since they can hold keys.
func Logged(inner Engine, log *slog.Logger) Engine { return logged{Engine: inner, log: log} }

// logged is what Logged returns.
type logged struct {
	Engine
	log *slog.Logger
}

// call runs one call of the engine. About names what it concerns, such as an image.
func (l logged) call(name, about string, run func() error) error {
	began := time.Now()
	err := run()
	attributes := []slog.Attr{
		slog.String("call", name),
		slog.String("about", about),
		slog.Duration("took", time.Since(began).Round(time.Microsecond)),
	}
	if err != nil {
		attributes = append(attributes, slog.String("error", err.Error()))
	}
	l.log.LogAttrs(context.Background(), slog.LevelDebug, "engine", attributes...)
	return err
}

func (l logged) Start(ctx context.Context, spec Spec) (Container, error) {
	var started Container
	err := l.call("start", spec.Dir, func() (err error) {
		started, err = l.Engine.Start(ctx, spec)
		return err
	})
	if err != nil {
		return nil, err
	}
	return loggedContainer{Container: started, engine: l, dir: spec.Dir}, nil
}

func (l logged) MountOnce(ctx context.Context, spec Spec) error {
	return l.call("mount once", spec.Image, func() error { return l.Engine.MountOnce(ctx, spec) })
}

func (l logged) Sweep(ctx context.Context, scope string, alive func(string) bool) error {
	return l.call("sweep", scope, func() error { return l.Engine.Sweep(ctx, scope, alive) })
}

func (l logged) Image(ctx context.Context, name string) (found Image, _ error) {
	err := l.call("inspect image", name, func() (err error) {
		found, err = l.Engine.Image(ctx, name)
		return err
	})
	return found, err
}

func (l logged) List(ctx context.Context) (found []Image, _ error) {
	err := l.call("list images", Repository, func() (err error) {
		found, err = l.Engine.List(ctx)
		return err
	})
	return found, err
}

func (l logged) Pull(ctx context.Context, name, platform string, progress func(string)) error {
	return l.call("pull", name, func() error { return l.Engine.Pull(ctx, name, platform, progress) })
}

// Build logs only that a build failed: the engine's error quotes the failed command, with the policy's variables.
func (l logged) Build(ctx context.Context, build Build, progress func(string)) (err error) {
	_ = l.call("build", build.Name, func() error {
		err = l.Engine.Build(ctx, build, progress)
		if err != nil {
			return errors.New("the build failed")
		}
		return nil
	})
	return err
}

// Commit logs only that it failed, for the same reason.
func (l logged) Commit(ctx context.Context, commit Commit) (err error) {
	_ = l.call("commit", commit.Name, func() error {
		err = l.Engine.Commit(ctx, commit)
		if err != nil {
			return errors.New("the build failed")
		}
		return nil
	})
	return err
}

func (l logged) Push(ctx context.Context, id, name string) error {
	return l.call("push", name, func() error { return l.Engine.Push(ctx, id, name) })
}

func (l logged) RemoveImage(ctx context.Context, name string) error {
	return l.call("remove image", name, func() error { return l.Engine.RemoveImage(ctx, name) })
}

func (l logged) Volumes() Volumes {
	inner := l.Engine.Volumes()
	if inner == nil {
		return nil
	}
	return loggedVolumes{Volumes: inner, engine: l}
}

// loggedVolumes logs the calls that make or remove a volume.
type loggedVolumes struct {
	Volumes
	engine logged
}

func (v loggedVolumes) CreateVolume(ctx context.Context, name string, labels map[string]string) (made KeptVolume, _ error) {
	err := v.engine.call("create volume", name, func() (err error) {
		made, err = v.Volumes.CreateVolume(ctx, name, labels)
		return err
	})
	return made, err
}

func (v loggedVolumes) RemoveVolume(ctx context.Context, name string) error {
	return v.engine.call("remove volume", name, func() error { return v.Volumes.RemoveVolume(ctx, name) })
}

// A loggedContainer logs its removal.
type loggedContainer struct {
	Container
	engine logged
	dir    string
}

func (c loggedContainer) Close() error {
	return c.engine.call("remove container", c.dir, c.Container.Close)
}
