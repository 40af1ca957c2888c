package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/images"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/sandbox"
)

// group makes a command that only holds others, and refuses a name that is none of them.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(commands...)
	return command
}

func (a *app) image() *cobra.Command {
	var dir string
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the image now, not at the first delegation",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := connect(command.Context()); err != nil {
				return err
			}
			described, err := a.projectOrUser(dir)
			if err != nil {
				return err
			}
			name, err := images.Resolve(command.Context(), described.Policy, a.progress)
			if err != nil {
				return err
			}
			fmt.Fprintln(a.out, name)
			if described.Dir == "" || len(described.Policy.Image.Caches) == 0 {
				return nil
			}
			box, err := sandbox.Open(command.Context(), described) // which warms the caches
			if err != nil {
				return err
			}
			return box.Close()
		},
	}
	build.Flags().StringVar(&dir, "cd", ".", "build the image of this project")
	list := &cobra.Command{
		Use:   "ls",
		Short: "List the images that Paddock has built",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, built, err := builtImages(command.Context())
			if err != nil {
				return err
			}
			lines := []string{"NAME\tSIZE\tBUILT"}
			for _, image := range built {
				lines = append(lines, fmt.Sprintf("%s\t%s\t%s ago", image.Name, units.HumanSize(float64(image.Size)), units.HumanDuration(time.Since(time.Unix(image.Created, 0)))))
			}
			a.table(lines)
			return nil
		},
	}
	prune := &cobra.Command{
		Use:   "prune",
		Short: "Remove the images that Paddock has built and no sandbox is using, and the warm caches",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.prune(command.Context()) },
	}
	return group("image", "Build, list and remove sandbox images", build, list, prune)
}

// projectOrUser describes the sandbox of the project in dir. Where no sandbox may be, such as
// in the home directory, it has the user's own policy and no Dir.
func (a *app) projectOrUser(dir string) (sandbox.Config, error) {
	settings, errConfig := config.Load()
	absolute, errDir := filepath.Abs(dir)
	if err := errors.Join(errConfig, errDir); err != nil {
		return sandbox.Config{}, usage(err)
	}
	if _, err := workdir.Resolve(absolute); err == nil && settings.InRoots(absolute) || dir != "." {
		return a.sandboxConfig(place{dir: dir})
	}
	p, err := settings.Policy(os.TempDir(), trust.Granted)
	described := settings.SandboxFor("", p)
	described.Progress, described.Notify = a.progress, a.notice
	return described, err
}

func connect(ctx context.Context) (engine.Engine, error) {
	eng, err := engine.Connect(ctx)
	if err != nil {
		return nil, exitError{exitUnavailable, err}
	}
	return eng, nil
}

// builtImages lists the newest first, which puts an image before the one that it is built on.
func builtImages(ctx context.Context) (engine.Engine, []engine.Image, error) {
	eng, err := connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	built, err := eng.List(ctx)
	slices.SortFunc(built, func(a, b engine.Image) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(b.Name, a.Name))
	})
	return eng, built, err
}

func (a *app) prune(ctx context.Context) error {
	eng, built, err := builtImages(ctx)
	if err != nil {
		return err
	}
	inUse := false
	for _, image := range built {
		switch err := eng.RemoveImage(ctx, image.Name); {
		case errors.Is(err, engine.ErrInUse):
			fmt.Fprintln(a.out, "in use ", image.Name)
			inUse = true
		case err != nil:
			return err
		default:
			fmt.Fprintln(a.out, "removed", image.Name)
		}
	}
	caches, err := dirs.State("caches")
	if err != nil || inUse {
		return err
	}
	return changes.RemoveAll(caches)
}
