package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/image"
)

func (a *app) image() *cobra.Command {
	var dir string
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the image now, not at the first delegation",
		Args:  cobra.NoArgs,
		RunE:  a.withImages(func(ctx context.Context, images *image.Store) error { return a.buildImage(ctx, images, dir) }),
	}
	build.Flags().StringVar(&dir, "cd", ".", "build the image of this project")
	list := &cobra.Command{
		Use:   "ls",
		Short: "List the images that Paddock has built",
		Args:  cobra.NoArgs,
		RunE:  a.withImages(a.listImages),
	}
	prune := &cobra.Command{
		Use:   "prune",
		Short: "Remove the images that Paddock has built and no sandbox is using, and the warm caches",
		Args:  cobra.NoArgs,
		RunE:  a.withImages(a.pruneImages),
	}
	return group("image", "Build, list and remove sandbox images", build, list, prune)
}

// withImages makes the body of a command that can do nothing without an engine.
func (a *app) withImages(run func(context.Context, *image.Store) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		images, err := a.host.Images(command.Context())
		if err != nil {
			return exitError{exitUnavailable, err}
		}
		return run(command.Context(), images)
	}
}

func (a *app) buildImage(ctx context.Context, images *image.Store, dir string) error {
	described, err := a.projectOrUser(dir)
	if err != nil {
		return err
	}
	built, err := images.Resolve(ctx, described.Policy, a.progress)
	if err != nil {
		return err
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
	err := images.Prune(ctx, func(name string, inUse bool) {
		if inUse {
			fmt.Fprintln(a.out, "in use ", name)
		} else {
			fmt.Fprintln(a.out, "removed", name)
		}
	})
	if err != nil {
		return err
	}
	eng, _ := a.host.Docker(ctx) // the images are there
	kept, err := volumes.Open(a.host.Env, eng)
	if kept == nil {
		return err
	}
	return kept.RemoveIdle(ctx, func(item volumes.Item) bool { return item.Kind == volumes.Cache && !item.Foreign })
}
