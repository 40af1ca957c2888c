package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
)

// A checkup runs the doctor's checks, and remembers whether one failed.
type checkup struct {
	*app
	described box.Config
	failed    bool
}

func (c *checkup) check(name string, run func() (string, error)) bool {
	detail, err := run()
	verdict := "ok"
	if err != nil {
		verdict, detail, c.failed = "FAIL", err.Error(), true
	}
	fmt.Fprintf(c.out, "%-5s %-8s %s\n", verdict, name, indent(detail, 15))
	return err == nil
}

func (a *app) doctor() *cobra.Command {
	var backend, dir string
	var boundary, asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the engine, the image and the backend, and say how to mend what fails",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if boundary {
				return a.checkBoundary(command.Context(), dir, asJSON)
			} else if asJSON {
				return usage(errors.New("--json goes with --boundary"))
			}
			c := &checkup{app: a}
			c.all(command.Context(), dir, backend)
			if c.failed {
				return exitError{code: exitFailed}
			}
			return nil
		},
	}
	command.Flags().StringVar(&backend, "backend", "", "check this backend instead of the default")
	_ = command.RegisterFlagCompletionFunc("backend", a.completeBackend)
	command.Flags().StringVar(&dir, "cd", ".", "check with the policy of this project")
	command.Flags().BoolVar(&boundary, "boundary", false, "instead, try to get out of the sandbox in every way that it promises to stop")
	command.Flags().BoolVar(&asJSON, "json", false, "with --boundary, print JSON")
	return command
}

func (c *checkup) all(ctx context.Context, dir, backend string) {
	var settings *config.Config
	configured := c.check("config", func() (_ string, err error) {
		if settings, err = c.host.Config(); err != nil {
			return "", err
		}
		c.described, err = c.projectOrUser(dir)
		return settings.Dir, err
	})
	c.check("log", func() (string, error) {
		_, err := c.manager.Log(ctx)
		dir, _ := c.host.Env.StateDir()
		return filepath.Join(dir, store.FileName), err
	})
	connected := c.check("engine", func() (string, error) {
		eng, err := c.host.Docker(ctx)
		if err != nil {
			return "", err
		}
		return eng.Check(ctx)
	})
	if !configured {
		return
	}
	if connected && c.described.Kubernetes != nil {
		c.check("cluster", func() (string, error) {
			found, err := box.Engine(ctx, c.host, c.described.Sandbox)
			if err != nil {
				return "", err
			}
			return found.Check(ctx)
		})
	}
	if connected && c.check("image", func() (string, error) {
		return c.buildImage(ctx, c.described.Policy)
	}) {
		c.check("sandbox", func() (string, error) { return c.probe(ctx, policy.ReadOnly, probeTools) })
		c.check("staging", func() (string, error) { return c.probe(ctx, policy.Staged, probeStaging) })
	}
	agents := 0
	for _, name := range []string{config.Claude, config.Codex} {
		if variable := settings.Agent(name).APIKeyEnv; variable != "" {
			agents++
			c.check(name, func() (string, error) {
				_, err := settings.AgentKey(name)
				return variable + " is set; it was not tried", err
			})
		}
	}
	if _, err := settings.Backend(backend, ""); agents == 0 || !errors.Is(err, config.ErrNoBackend) {
		c.check("backend", func() (string, error) { return probeBackend(ctx, settings, backend) })
	}
}

// probe reads a file of its own through a real container, and then tries more.
func (c *checkup) probe(ctx context.Context, mode policy.Mode, try func(context.Context, *box.Sandbox) (string, error)) (_ string, err error) {
	dir, err := os.MkdirTemp("", "paddock-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "probe"), []byte("present"), 0o600); err != nil {
		return "", err
	}
	described := elsewhere(c.described, dir, mode)
	sandbox, err := box.Open(ctx, c.host, described)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	if content, err := sandbox.ReadFile(ctx, "probe", 0, 0); err != nil || !strings.Contains(content, "present") {
		if errors.Is(err, box.ErrUnavailable) && described.Kubernetes != nil {
			return "", err
		}
		return "", errors.Join(fmt.Errorf("a container cannot read %s; check the engine's file sharing settings", dir), err)
	}
	return try(ctx, sandbox)
}

// elsewhere moves a sandbox to a directory of the doctor's own.
func elsewhere(described box.Config, dir string, mode policy.Mode) box.Config {
	described.Dir, described.Policy.Mode, described.Policy.MaxMode = dir, mode, policy.ReadWrite
	// Caches are warmed for one directory.
	described.Policy.Image.Caches = nil
	return described
}

func probeStaging(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	if _, err := sandbox.WriteFile(ctx, "probe", "changed"); err != nil {
		return "", err
	}
	return sandbox.Workspace(ctx)
}

func probeTools(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	if _, _, err := sandbox.Shell(ctx, "true", 0); err != nil {
		return "file tools only: the image has no shell", nil //nolint:nilerr // Such an image is allowed.
	}
	return "file tools and the shell work", nil
}
