package eval

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/policy"
)

// A container describes the agent's or the verifier's container of a Harbor task. All trials share it, and its image.
type container struct {
	environment
	// dir has the Dockerfile, if the environment names no image.
	dir    string
	setup  *setup
	policy policy.Policy
	// hasTests is set if /tests is part of the image.
	hasTests bool

	prepared sync.Once
	image    engine.Image
	err      error
}

func newContainer(s *setup, described environment, dir string) (*container, error) {
	if described.Image == "" && !fsinfo.Exists(filepath.Join(dir, "Dockerfile")) {
		return nil, fmt.Errorf("it has neither docker_image nor %s/Dockerfile", filepath.Base(dir))
	}
	limits, err := described.limits()
	if err != nil {
		return nil, err
	}
	if err := described.check(); err != nil {
		return nil, err
	}
	rules := policy.Default()
	rules.Limits = limits
	if err := rules.Validate(); err != nil {
		return nil, err
	}
	return &container{environment: described, dir: dir, setup: s, policy: rules}, nil
}

// prepare makes the image on its first call, and returns the same result after that.
func (c *container) prepare(ctx context.Context) error {
	c.prepared.Do(func() { c.err = c.makeImage(ctx) })
	return c.err
}

func (c *container) makeImage(ctx context.Context) (err error) {
	c.policy.Env, err = c.setup.variables(c.Env)
	if err != nil {
		return err
	}
	images, err := c.setup.host.Images(ctx)
	if err != nil {
		return err
	}
	c.policy.Image.Name = c.Image
	limit := seconds(c.BuildTimeout, defaultTimeout)
	wanted := image.Task{
		Policy:   c.policy,
		Dir:      c.dir,
		Timeout:  limit,
		TimedOut: fmt.Errorf("the image was not ready in %s, the task's build_timeout_sec", limit),
	}
	c.policy.Image.Name, c.image, err = images.ResolveTask(ctx, wanted, c.setup.Progress)
	return err
}

// config describes a sandbox in which commands run as that user, or for "" as the image's.
func (c *container) config(user scalar) box.Config {
	scratch := &box.Scratch{User: cmp.Or(string(user), c.image.User), ServiceUser: c.image.User}
	if len(c.image.Entrypoint) > 0 {
		scratch.Service = slices.Concat(c.image.Entrypoint, []string{"sh", "-c", "sleep infinity"})
	}
	dir := cmp.Or(c.Workdir, c.image.Dir, "/")
	return box.Config{Sandbox: c.setup.settings.SandboxFor(dir, c.policy), Scratch: scratch}
}

// awaitHealth runs the task's health check, if it has one, until it passes.
func (c *container) awaitHealth(ctx context.Context, sandbox *box.Sandbox) error {
	check := c.Healthcheck
	if check == nil {
		return nil
	}
	command := box.Command{Args: []string{"sh", "-c", check.Command}, Timeout: seconds(check.Timeout, 30*time.Second)}
	started := time.Now()
	failures := 0
	for {
		exit, err := sandbox.Exec(ctx, command)
		if err != nil || exit.Code == 0 {
			return err
		}
		// A failure in the start period does not count.
		pause := check.StartInterval
		if time.Since(started) >= seconds(check.StartPeriod, 0) {
			pause = check.Interval
			failures++
		}
		if failures >= cmp.Or(check.Retries, 3) {
			return fmt.Errorf("the task's health check failed %d times", failures)
		}
		select {
		case <-time.After(seconds(pause, 5*time.Second)):
		case <-ctx.Done(): // the next command reports it
		}
	}
}
