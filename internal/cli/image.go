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

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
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
			if _, err := a.connect(command.Context()); err != nil {
				return err
			}
			described, err := a.projectOrUser(dir)
			if err != nil {
				return err
			}
			name, err := a.buildImage(command.Context(), described.Policy)
			if err != nil {
				return err
			}
			fmt.Fprintln(a.out, name)
			if described.Dir == "" || len(described.Policy.Image.Caches) == 0 {
				return nil
			}
			sandbox, err := box.Open(command.Context(), a.host, described) // which warms the caches
			if err != nil {
				return err
			}
			return sandbox.Close()
		},
	}
	build.Flags().StringVar(&dir, "cd", ".", "build the image of this project")
	list := &cobra.Command{
		Use:   "ls",
		Short: "List the images that Paddock has built",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, built, err := a.builtImages(command.Context())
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
func (a *app) projectOrUser(dir string) (box.Config, error) {
	settings, errConfig := a.host.Config()
	absolute, errDir := filepath.Abs(dir)
	if err := errors.Join(errConfig, errDir); err != nil {
		return box.Config{}, usage(err)
	}
	if _, err := workdir.Resolve(a.host.Env, absolute); err == nil && settings.InRoots(absolute) || dir != "." {
		return a.sandboxConfig(place{dir: dir})
	}
	p, err := settings.Policy(os.TempDir(), settings.Trusted)
	return box.Config{Sandbox: settings.SandboxFor("", p), Progress: a.progress, Notify: a.notice}, err
}

func (a *app) buildImage(ctx context.Context, p policy.Policy) (name string, _ error) {
	images, err := a.host.Images(ctx)
	if err != nil {
		return "", err
	}
	built, err := images.Resolve(ctx, p, a.progress)
	return built.Name, err
}

func (a *app) connect(ctx context.Context) (engine.Engine, error) {
	eng, err := a.host.Docker(ctx)
	if err != nil {
		return nil, exitError{exitUnavailable, err}
	}
	return eng, nil
}

// builtImages lists the newest first, which puts an image before the one that it is built on.
func (a *app) builtImages(ctx context.Context) (engine.Engine, []engine.Image, error) {
	eng, err := a.connect(ctx)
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
	eng, built, err := a.builtImages(ctx)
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
	caches, err := a.host.Env.StateDir("caches")
	if err != nil || inUse {
		return err
	}
	return changes.RemoveAll(caches)
}
