package harbor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/eval/compose"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/policy"
)

// A container describes the agent's or a verifier's container, with its services. All trials share it, and its images.
type container struct {
	environment
	// dir has the Dockerfile, if the environment names no image.
	dir    string
	setup  *task.Setup
	policy policy.Policy
	// hasTests is set if /tests is part of the image.
	hasTests bool
	// main is the container as Compose has it. Without such a file, composed is false and there are no others.
	main     compose.Service
	others   []compose.Service
	composed bool

	prepared sync.Once
	image    engine.Image
	project  *service.Project
	err      error
}

func (t *harborTask) newContainer(described environment, dir string) (_ *container, err error) {
	c := &container{environment: described, dir: dir, setup: t.setup, policy: policy.Default()}
	c.policy.Limits, err = described.limits()
	if err := cmp.Or(err, described.check(), c.policy.Validate()); err != nil {
		return nil, err
	}
	c.main.Image = described.Image
	c.main.Command = compose.Idle
	if c.main.Image == "" && fsinfo.Exists(filepath.Join(dir, "Dockerfile")) {
		c.main.Build = &compose.Build{Dir: dir}
	}
	c.composed = fsinfo.Exists(filepath.Join(dir, compose.FileName))
	if c.composed {
		source := compose.Source{Dir: dir, TaskDir: t.dir, Main: c.main, Limits: c.policy.Limits, Variables: c.knownVariables()}
		c.main, c.others, err = source.Read()
	}
	if err == nil && c.main.Image == "" && c.main.Build == nil {
		err = fmt.Errorf("it has neither docker_image nor %s/Dockerfile", filepath.Base(dir))
	}
	return c, err
}

// knownVariables returns those that a Compose file may use: the ones that the user has named, and the task's own.
func (c *container) knownVariables() map[string]string {
	known := map[string]string{}
	for _, name := range c.setup.Env {
		known[name] = c.setup.Settings.Getenv(name)
	}
	own, _ := c.setup.Variables(c.Env) // prepare reports one that is missing
	maps.Copy(known, own)
	return known
}

func (c *container) hasService(name string) bool {
	return slices.ContainsFunc(c.others, func(s compose.Service) bool { return s.Name == name })
}

// prepare makes the images on its first call, and returns the same result after that.
func (c *container) prepare(ctx context.Context) error {
	c.prepared.Do(func() { c.err = c.makeImages(ctx) })
	return c.err
}

func (c *container) makeImages(ctx context.Context) error {
	variables, err := c.setup.Variables(c.Env)
	if err != nil {
		return err
	}
	c.policy.Env = map[string]string{}
	maps.Copy(c.policy.Env, c.main.Env)
	maps.Copy(c.policy.Env, variables)
	c.policy.Image.Name, c.image, err = c.makeImage(ctx, c.main)
	if err != nil {
		return err
	}
	c.image = c.main.Over(c.image)
	if !c.composed {
		c.image.Health = engine.Health{} // it is for the image's own command, which does not run
		return nil
	}
	c.project = &service.Project{Main: c.main.Member}
	for _, other := range c.others {
		other.Image, _, err = c.makeImage(ctx, other)
		if err != nil {
			return fmt.Errorf("service %s: %w", other.Name, err)
		}
		c.project.Services = append(c.project.Services, other.Member)
	}
	return nil
}

func (c *container) makeImage(ctx context.Context, s compose.Service) (name string, _ engine.Image, _ error) {
	images, err := c.setup.Host.Images(ctx)
	if err != nil {
		return "", engine.Image{}, err
	}
	limit := seconds(c.BuildTimeout, task.DefaultTimeout)
	wanted := image.Task{
		Policy:   policy.Default(),
		Timeout:  limit,
		TimedOut: fmt.Errorf("the image was not ready in %s, the task's build_timeout_sec", limit),
	}
	if s.Build == nil {
		wanted.Policy.Image.Name = s.Image
	} else {
		wanted.Dir = s.Build.Dir
		wanted.Dockerfile = s.Build.Dockerfile
		wanted.Target = s.Build.Target
		wanted.Args = s.Build.Args
	}
	return images.ResolveTask(ctx, wanted, c.setup.Progress)
}

// userOr returns the image's user for "".
func (c *container) userOr(user scalar) string { return cmp.Or(string(user), c.image.User, rootUser) }

// config describes a sandbox in which commands run as that user.
func (c *container) config(user scalar) box.Config {
	scratch := &box.Scratch{User: c.userOr(user), ServiceUser: c.image.User}
	if program := slices.Concat(c.image.Entrypoint, c.image.Command); !slices.Equal(program, compose.Idle) {
		scratch.Service = program
	}
	dir := cmp.Or(c.Workdir, c.image.Dir, "/")
	return box.Config{Sandbox: c.setup.Settings.SandboxFor(dir, c.policy), Scratch: scratch, Compose: c.project}
}

// setUp gives a new sandbox its files, and returns once it is healthy.
func (c *container) setUp(ctx context.Context, sandbox *box.Sandbox) error {
	files := disk{sandbox: sandbox}
	if err := files.renew(ctx, agentLogs, artifactLogs, verifierLogs); err != nil {
		return err
	}
	if len(c.main.Dirs) > 0 {
		if err := files.run(ctx, nil, nil, append([]string{"ensure"}, c.main.Dirs...)...); err != nil {
			return err
		}
	}
	// With nothing to build, the folder is the task's files.
	if !c.hasTests && fsinfo.Exists(c.dir) && !hasDefinition(c.dir) {
		if err := files.upload(ctx, c.dir, sandbox.Dir()); err != nil {
			return err
		}
	}
	if err := awaitHealth(ctx, sandbox, c.image.Health, c.userOr("")); err != nil {
		return err
	}
	return awaitHealth(ctx, sandbox, c.Healthcheck.health(), c.userOr(""))
}

func awaitHealth(ctx context.Context, sandbox *box.Sandbox, check engine.Health, user string) error {
	err := service.AwaitHealth(ctx, check, func(args []string, timeout time.Duration, output io.Writer) (int, error) {
		exit, err := sandbox.Exec(ctx, box.Command{Args: args, Timeout: timeout, User: user, Stdout: output, Stderr: output})
		return exit.Code, err
	})
	if err != nil {
		return fmt.Errorf("the task's container is not ready: %w", err)
	}
	return nil
}
