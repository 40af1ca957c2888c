package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A sandboxProbe tries something in an open sandbox, and describes what works.
type sandboxProbe func(context.Context, *box.Sandbox) (string, error)

// probeSandbox reads a file of its own through a real container, and then tries more.
func (e *examination) probeSandbox(ctx context.Context, mode policy.Mode, more sandboxProbe) (_ string, err error) {
	dir, err := workdir.NewTrial(e.host.Env)
	if err != nil {
		return "", err
	}
	defer func() { e.host.LogCleanUp("remove the doctor's directory", os.RemoveAll(dir)) }()
	if err := os.WriteFile(filepath.Join(dir, "probe"), []byte("present"), 0o600); err != nil {
		return "", err
	}
	described := movedTo(e.sandbox, dir, mode)
	described.Progress = nil // the image has been built, and a mirror of one file is no news
	sandbox, err := box.Open(ctx, e.host, described)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	content, err := sandbox.ReadFile(ctx, "probe", 0, 0)
	if err == nil && strings.Contains(content, "present") {
		return more(ctx, sandbox)
	}
	if e.sandbox.Workspace != "bind" {
		return "", errors.Join(fmt.Errorf("a container cannot read %s", dir), err)
	}
	advice := fmt.Errorf("a container cannot read %s; check the engine's file sharing settings, "+
		`or set workspace to "auto" under [sandbox] in config.toml`, dir)
	return "", errors.Join(advice, err)
}

// checkWorkspace says how the project gets into a container. Where there is none, it asks for a directory of its own.
func (e *examination) checkWorkspace(ctx context.Context) (string, error) {
	dir := e.sandbox.Dir
	if dir == "" {
		trial, err := workdir.NewTrial(e.host.Env)
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(trial)
		dir = trial
	}
	choice, err := box.Choose(ctx, e.host, movedTo(e.sandbox, dir, policy.ReadOnly))
	return choice.Kind + ", since " + choice.Reason, err
}

// movedTo moves a sandbox to a directory of the doctor's own.
func movedTo(described box.Config, dir string, mode policy.Mode) box.Config {
	described.Dir = dir
	described.Policy.Mode = mode
	described.Policy.MaxMode = policy.ReadWrite
	// Caches are warmed for one directory.
	described.Policy.Image.Caches = nil
	return described
}

func probeTools(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	report, exitCode, err := sandbox.Shell(ctx, "true", 0)
	switch {
	case errors.Is(err, wire.ErrNoShell):
		return "file tools only: the image has no shell", nil
	case err != nil:
		return "", fmt.Errorf("the shell does not work: %w", err)
	case exitCode != 0:
		return "", fmt.Errorf("the shell does not work: %s; check the image, and the policy's variables", text.Line(report, 300))
	}
	return "file tools and the shell work", nil
}

func probeStaging(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	if _, err := sandbox.WriteFile(ctx, "probe", "changed"); err != nil {
		return "", err
	}
	choice, err := sandbox.Workspace(ctx)
	return choice.Kind, err
}
