package box

import (
	"context"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/kube"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/policy"
)

// Engine returns the engine on which a sandbox would run.
func Engine(ctx context.Context, h *host.Host, described config.Sandbox) (engine.Engine, error) {
	if described.Kubernetes != nil {
		return h.Engine(ctx, kube.Settings(*described.Kubernetes))
	}
	return h.Docker(ctx)
}

// findPlatform connects to the engine, and pulls or builds the image if it is missing.
func findPlatform(ctx context.Context, h *host.Host, c Config) (p platform.Platform, resolved image.Resolved, err error) {
	p.Engine, err = Engine(ctx, h, c.Sandbox)
	if err != nil {
		return p, resolved, err
	}
	if c.wrapEngine != nil {
		p.Engine = c.wrapEngine(p.Engine)
	}
	p.SELinuxLabel = c.SELinuxLabel
	p.Owner, err = h.Owner()
	if err != nil {
		return p, resolved, err
	}
	images, err := h.Images(ctx)
	if err != nil {
		return p, resolved, err
	}
	resolve := images.ResolveProject
	if c.Scratch != nil {
		resolve = images.ResolveScratch
	}
	resolved, err = resolve(ctx, c.Policy, c.Progress)
	p.Image = resolved.Image
	if err != nil || c.Extended == nil {
		return p, resolved, err
	}
	extended, err := resolve(ctx, policy.Policy{Image: *c.Extended}, c.Progress)
	p.Image = extended.Image
	return p, resolved, err
}

// Choose says which kind of workspace a sandbox would get, and why. It probes the engine anew, and sends it no file.
func Choose(ctx context.Context, h *host.Host, config Config) (workspace.Choice, error) {
	config, err := config.checked(h.Env)
	if err != nil {
		return workspace.Choice{}, err
	}
	request := config.request(&notices{toCaller: config.Notify})
	request.OnlyChoose = true
	w, err := workspace.Open(ctx, h, request, func() (platform.Platform, error) {
		found, _, err := findPlatform(ctx, h, config)
		return found, err
	})
	if err != nil {
		return workspace.Choice{}, err
	}
	w.Leave()
	return w.Choice(), w.Close(ctx)
}

// sweep removes, once in each process, what dead ones left behind.
func sweep(ctx context.Context, h *host.Host, p platform.Platform) {
	if !h.FirstToSweep(p.Owner, p.Engine) {
		return
	}
	ctx, cancel := link.WithGrace(ctx)
	defer cancel()
	h.LogCleanUp("sweep what dead processes left", p.Sweep(ctx, h.Env))
}
