package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/go-archive"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/policy"
)

// A venue is a kind of container of a Harbor task.
type venue struct {
	environment
	dir     string
	options *Options
	policy  policy.Policy
	// hasTests is set if /tests is part of the image.
	hasTests bool

	prepared sync.Once
	image    engine.Image
	err      error
}

func newVenue(o *Options, env environment, dir string) (_ *venue, err error) {
	v := &venue{environment: env, dir: dir, options: o, policy: policy.Default()}
	if env.Image == "" && !fsinfo.Exists(filepath.Join(dir, "Dockerfile")) {
		return nil, fmt.Errorf("it has neither docker_image nor %s/Dockerfile", filepath.Base(dir))
	}
	v.policy.Limits, err = env.limits()
	return v, cmp.Or(err, env.check(), v.policy.Validate())
}

// building lets one build run at a time, so that tasks share the layers that they have in common.
var building sync.Mutex

func (v *venue) prepare(ctx context.Context) error {
	v.prepared.Do(func() {
		if v.policy.Env, v.err = v.options.variables(v.Env); v.err != nil {
			return
		}
		limit := seconds(v.BuildTimeout, defaultTimeout)
		building.Lock()
		defer building.Unlock()
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the image was not ready in %s, the task's build_timeout_sec", limit))
		defer cancel()
		if v.err = v.makeImage(ctx); v.err != nil && ctx.Err() != nil {
			v.err = context.Cause(ctx)
		}
	})
	return v.err
}

func (v *venue) makeImage(ctx context.Context) error {
	eng, err := v.options.Host.Docker(ctx)
	if v.policy.Image.Name = v.Image; err == nil && v.Image == "" {
		v.policy.Image.Name, err = v.build(ctx, eng)
	}
	var images *image.Store
	if err == nil {
		images, err = v.options.Host.Images(ctx)
	}
	if err == nil {
		_, err = images.Resolve(ctx, v.policy, v.options.Progress)
	}
	if err == nil {
		v.image, err = eng.Image(ctx, v.policy.Image.Name)
	}
	return err
}

// build sends the whole directory as `docker build` would. Unlike a project's, it holds no secrets of the user's, only fixtures.
func (v *venue) build(ctx context.Context, eng engine.Engine) (string, error) {
	ignored, _ := os.ReadFile(filepath.Join(v.dir, ".dockerignore"))
	excluded, err := ignorefile.ReadAll(strings.NewReader(string(ignored)))
	if err != nil {
		return "", err
	}
	if len(excluded) > 0 {
		excluded = append(excluded, "!Dockerfile")
	}
	args := map[string]string{}
	if base := v.options.Host.Env.Get("PADDOCK_BASE_IMAGE"); base != "" {
		args["PADDOCK_BASE_IMAGE"] = base
	}
	var name string
	sum := sha256.New()
	fmt.Fprint(sum, args)
	err = withArchive(v.dir, excluded, func(content io.Reader) error {
		_, err := io.Copy(sum, content)
		name = fmt.Sprintf("%s:task-%.12x", engine.Repository, sum.Sum(nil))
		return err
	})
	if _, missing := eng.Image(ctx, name); err != nil || !errors.Is(missing, engine.ErrNoImage) {
		return name, cmp.Or(err, missing)
	}
	v.options.Progress("Building " + v.dir)
	err = withArchive(v.dir, excluded, func(content io.Reader) error {
		return eng.Build(ctx, engine.Build{Name: name, Context: content, Args: args, Network: v.options.Host.Env.Get("PADDOCK_BUILD_NETWORK"), Authenticate: true}, func(string) {})
	})
	if err != nil {
		return "", fmt.Errorf("build %s, without BuildKit's features: %w", v.dir, err)
	}
	return name, nil
}

func withArchive(dir string, excluded []string, use func(io.Reader) error) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	content, err := archive.TarWithOptions(dir, &archive.TarOptions{ExcludePatterns: excluded, ChownOpts: &archive.ChownOpts{}})
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (v *venue) config(user scalar) box.Config {
	config := box.Config{Sandbox: v.options.settings.SandboxFor(cmp.Or(v.Workdir, v.image.Dir, "/"), v.policy)}
	scratch := &box.Scratch{User: cmp.Or(string(user), v.image.User), ServiceUser: v.image.User}
	if len(v.image.Entrypoint) > 0 {
		scratch.Service = slices.Concat(v.image.Entrypoint, []string{"sh", "-c", "sleep infinity"})
	}
	config.Scratch = scratch
	return config
}

// awaitHealth runs the task's health check, if it has one, until it passes.
func (v *venue) awaitHealth(ctx context.Context, sandbox *box.Sandbox) error {
	h, started := v.Healthcheck, time.Now()
	for failures := 0; h != nil; {
		exit, err := sandbox.Exec(ctx, box.Command{Args: []string{"sh", "-c", h.Command}, Timeout: seconds(h.Timeout, 30*time.Second)})
		pause := h.StartInterval
		if time.Since(started) >= seconds(h.StartPeriod, 0) {
			failures, pause = failures+1, h.Interval
		}
		if err != nil || exit.Code == 0 {
			return err
		} else if failures >= cmp.Or(h.Retries, 3) {
			return fmt.Errorf("the task's health check failed %d times", failures)
		}
		select {
		case <-time.After(seconds(pause, 5*time.Second)):
		case <-ctx.Done():
		}
	}
	return nil
}
