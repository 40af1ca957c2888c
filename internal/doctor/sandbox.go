package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/policy"
)

// A sandboxProbe tries something in an open sandbox, and describes what works.
type sandboxProbe func(context.Context, *box.Sandbox) (string, error)

// probeSandbox reads a file of its own through a real container, and then tries more.
func (e *examination) probeSandbox(ctx context.Context, mode policy.Mode, more sandboxProbe) (_ string, err error) {
	dir, err := os.MkdirTemp("", "paddock-doctor-")
	if err != nil {
		return "", err
	}
	defer func() { e.host.LogCleanUp("remove the doctor's directory", os.RemoveAll(dir)) }()
	if err := os.WriteFile(filepath.Join(dir, "probe"), []byte("present"), 0o600); err != nil {
		return "", err
	}
	sandbox, err := box.Open(ctx, e.host, movedTo(e.sandbox, dir, mode))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	content, err := sandbox.ReadFile(ctx, "probe", 0, 0)
	if errors.Is(err, box.ErrUnavailable) && e.sandbox.Kubernetes != nil {
		return "", err // a cluster shares no files, so the advice below would mislead
	}
	if err != nil || !strings.Contains(content, "present") {
		advice := fmt.Errorf("a container cannot read %s; check the engine's file sharing settings", dir)
		return "", errors.Join(advice, err)
	}
	return more(ctx, sandbox)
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
	if _, _, err := sandbox.Shell(ctx, "true", 0); err != nil {
		return "file tools only: the image has no shell", nil //nolint:nilerr // Such an image is allowed.
	}
	return "file tools and the shell work", nil
}

func probeStaging(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	if _, err := sandbox.WriteFile(ctx, "probe", "changed"); err != nil {
		return "", err
	}
	return sandbox.Workspace(ctx)
}
