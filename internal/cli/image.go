package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
)

func (a *app) image() *cobra.Command {
	var dir string
	build := a.onImages("build", "Build the image now, not at the first delegation",
		func(ctx context.Context, images *image.Store) error { return a.buildImage(ctx, images, dir) })
	build.Flags().StringVar(&dir, "cd", ".", "build the image of this project")
	list := a.onImages("ls", "List the images that Paddock has built", a.listImages)
	const pruneShort = "Remove the images that Paddock has built and no sandbox is using, and the warm caches"
	prune := a.onImages("prune", pruneShort, a.pruneImages)
	return group("image", "Build, list and remove sandbox images", build, list, prune)
}

// onImages makes a command that can do nothing without an engine.
func (a *app) onImages(name, short string, run func(context.Context, *image.Store) error) *cobra.Command {
	return withoutArguments(name, short, func(ctx context.Context) error {
		images, err := a.host.Images(ctx)
		if err != nil {
			return exitError{exitUnavailable, err}
		}
		return run(ctx, images)
	})
}

func (a *app) buildImage(ctx context.Context, images *image.Store, dir string) error {
	described, err := a.projectOrUser(dir)
	if err != nil {
		return err
	}
	building := startHeartbeat(a.log, "Building the image")
	defer building.stop()
	described.Progress = building.progress
	built, err := images.ResolveProject(ctx, described.Policy, building.progress)
	if err != nil {
		return err
	}
	if len(built.Lag.Files) > 0 {
		a.notice("The image stays as it is, since a delegate changed what it is built from. Sandboxes install the difference. " +
			"To build it anew, with the network, review that with `paddock policy trust`.")
	}
	fmt.Fprintln(a.out, built.Name)
	if _, err := box.ResolveServices(ctx, a.host, described); err != nil {
		return err
	}
	if described.Dir == "" || len(described.Policy.Image.Caches) == 0 {
		return nil
	}
	sandbox, err := box.Open(ctx, a.host, described) // which warms the caches
	if err != nil {
		return err
	}
	return sandbox.Close()
}

func (a *app) listImages(ctx context.Context, images *image.Store) error {
	list, err := images.List(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "SIZE", "BUILT"}}
	for _, built := range list {
		age := units.HumanDuration(time.Since(time.Unix(built.Created, 0)))
		rows = append(rows, []string{built.Name, units.HumanSize(float64(built.Size)), age + " ago"})
	}
	a.table(rows)
	return nil
}

func (a *app) pruneImages(ctx context.Context, images *image.Store) error {
	list, err := images.List(ctx)
	if err != nil {
		return err
	}
	eng, _ := a.host.Docker(ctx) // the images are there
	for _, built := range list {
		switch err := eng.RemoveImage(ctx, built.Name); {
		case errors.Is(err, engine.ErrInUse):
			fmt.Fprintln(a.out, "in use ", built.Name)
		case err != nil:
			return err
		default:
			fmt.Fprintln(a.out, "removed", built.Name)
		}
	}
	kept, err := volumes.Open(a.host.Env, eng)
	if kept == nil {
		return err
	}
	return kept.RemoveIdle(ctx, func(item volumes.Item) bool { return item.Kind == volumes.Cache && !item.Foreign })
}
