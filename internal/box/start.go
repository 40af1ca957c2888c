package box

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/box/inside"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/text"
)

// startAttempts allows for secrets that come and go while a container starts.
const startAttempts = 5

// startSoon starts the first container in the background. It takes the lock at once, so that the first call waits.
func (c *connection) startSoon(ctx context.Context) {
	remote := c.workspace.Engine.Info().Remote
	// A remote start may wait for minutes, so it ends with ctx, and the first call starts anew.
	if !remote {
		ctx = context.WithoutCancel(ctx)
	}
	c.mu.Lock()
	c.background.Go(func() {
		_, err := c.connectLocked(ctx)
		// With an engine on this machine, the first call just tries again.
		if remote && ctx.Err() == nil {
			c.failedStart = err
		}
		c.mu.Unlock()
		sweep(c.life, c.host, c.workspace.Platform)
	})
}

// connect returns a container whose masks are right, and starts one if needed.
func (c *connection) connect(ctx context.Context) (*link.Link, error) {
	if err := c.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	return c.connectLocked(ctx)
}

func (c *connection) connectLocked(ctx context.Context) (*link.Link, error) {
	if err := c.failedStart; err != nil {
		c.failedStart = nil
		return nil, err
	}
	if c.life.Err() != nil {
		return nil, errClosed
	}
	if c.link != nil && c.link.Ended() {
		fate := c.link.Fate()
		c.restart(fate)
		if err := c.workspace.Irreplaceable(); err != nil {
			return nil, unavailableError{fmt.Errorf("%w: %s", err, fate)}
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errClosed) })()
	c.restartIfOutdated(ctx)
	for attempt := 0; ; attempt++ {
		if err := c.restartIfUncovered(); err != nil {
			return nil, err
		}
		if c.link != nil {
			return c.link, nil
		}
		if attempt == startAttempts {
			return nil, fmt.Errorf("this call was not run, since hidden files in %s keep being replaced; try it again",
				c.config.Dir)
		}
		if err := c.start(ctx); err != nil && !errors.Is(err, workspace.ErrMasksMoved) {
			return nil, err
		}
	}
}

func (c *connection) start(ctx context.Context) error {
	if project := c.config.Compose; project != nil {
		if err := c.services.Await(ctx, project.Main.After); err != nil {
			return unavailableError{err}
		}
	}
	l, err := c.workspace.Start(ctx, c.dial)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return unavailableError{err}
	}
	c.link = l
	c.services.Join(l)
	c.checkGit(ctx, l)
	prepared := c.packages.downloads
	c.openDownloads.Store(nil)
	if c.config.alwaysDownloads() {
		c.openDownloads.Store(prepared)
	}
	c.background.Go(func() { c.serveProxy(l, prepared) })
	return nil
}

// dial starts a container, and refuses it unless it is seen from inside to be as isolated as was asked.
func (c *connection) dial(ctx context.Context, needs workspace.ContainerSpec) (*link.Link, error) {
	found, err := c.findOutdated()
	if err != nil {
		return nil, err
	}
	c.packages = &containerPackages{outdated: found}
	downloads := c.config.alwaysDownloads() || c.config.Policy.Packages && c.config.wantsInstall(found)
	eng := c.workspace.Engine
	expected := inside.Expected{
		Spec:    c.config.spec(c.workspace.Platform, needs),
		Engine:  eng.Info(),
		Volumes: c.workspace.Image.Volumes,
		Pod:     c.config.Kubernetes != nil,
	}
	expected.Spec.Routed = expected.Spec.Routed || downloads
	hello := c.config.hello(c.host, needs)
	if !c.config.unchecked {
		hello.Inspect = expected.Inspect()
	}
	l, err := link.Dial(ctx, eng, expected.Spec, hello)
	if err != nil && eng.Info().SELinux && c.config.SELinuxLabel == "" && !needs.AllowPackageInstalls {
		return nil, fmt.Errorf("%w. The engine enforces SELinux, which keeps containers from your files "+
			`unless you relabel them; or set selinux_label = "disable" under [sandbox] in config.toml`, err)
	}
	if err != nil {
		return nil, err
	}
	if !c.config.unchecked {
		err = c.judge(expected, l)
	}
	var registries []string
	if err == nil && downloads {
		c.packages.downloads, err = c.prepareDownloads(ctx, l)
	}
	if c.packages.downloads != nil {
		registries = c.packages.downloads.route.Addresses()
	}
	if err == nil && expected.Spec.Routed {
		err = c.route(ctx, l, registries)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// judge refuses a container with a hole in its isolation, and tells the caller what else it lacks.
func (c *connection) judge(expected inside.Expected, l *link.Link) error {
	notices, err := expected.Judge(l.Report())
	if err != nil {
		return err
	}
	for _, warning := range l.Container().Warnings() {
		notices = append(notices, "The engine did not apply all of the sandbox's limits: "+warning)
	}
	for _, notice := range notices {
		c.notices.notify(notice)
		if c.config.NotifyOfEngine != nil {
			c.config.NotifyOfEngine(notice)
		}
	}
	return nil
}

// restartIfUncovered drops a container that fails to hide a file.
func (c *connection) restartIfUncovered() error {
	if c.link == nil {
		return nil
	}
	gap, err := c.workspace.Uncovered()
	if err != nil {
		return unavailableError{errors.Join(err, c.disconnect())}
	}
	if gap.Path != "" {
		c.workspace.CoverLost()
		c.restart("the hidden file " + gap.Path + " appeared or was replaced")
	}
	return nil
}

// restartIfOutdated drops a container that no longer shows the project as it is.
func (c *connection) restartIfOutdated(ctx context.Context) {
	if c.link == nil {
		return
	}
	reason := c.workspace.Outdated(ctx, c.link)
	if reason == "" {
		return
	}
	// A program that talks to Local keeps its state in the container.
	if c.config.Local != nil {
		c.notices.notify("Parts of the project may have looked empty or old to the delegate, because " + reason +
			". A follow-up sees it as it is.")
		return
	}
	c.restart(reason)
}

// restart drops the container, so that the next call starts another. The next result says so.
func (c *connection) restart(reason string) {
	reason = text.Line(reason, 300)
	c.host.Log.Debug("restarting a sandbox", "dir", c.config.Dir, "reason", reason)
	// Its stream is closed, so it ends whatever the engine said, and the next start settles the layer.
	c.host.LogCleanUp("remove a container for a restart", c.disconnect())
	c.notices.tellOnly("The sandbox was restarted, because " + reason +
		". Files in /tmp and $HOME, and background commands, are gone.")
}

// disconnect removes the container, once the workspace has all that was written in it.
func (c *connection) disconnect() (err error) {
	if c.link == nil {
		return nil
	}
	if !c.link.Ended() {
		ctx, cancel := context.WithTimeout(context.Background(), link.TransferTimeout)
		defer cancel()
		err = c.workspace.Stop(ctx, c.link, c.closed)
	}
	err = errors.Join(err, c.link.Close())
	c.link = nil
	return err
}
