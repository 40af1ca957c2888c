package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	mobyarchive "github.com/moby/go-archive"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
)

// Task describes the image of a task in an evaluation.
type Task struct {
	// Policy is the sandbox's. If it names no image, one is built in Dir.
	Policy policy.Policy
	Dir    string
	// Dockerfile is a path from Dir. Empty is "Dockerfile".
	Dockerfile, Target string
	Args               map[string]string
	// Timeout starts once no other task's image is being made. TimedOut is the error at its end.
	Timeout  time.Duration
	TimedOut error
}

// ResolveTask makes all that ResolveScratch needs for a task, and returns the task's own image, which has no guest,
// with the name by which a policy asks for it. It makes one at a time, so that tasks share the layers that they
// have in common. Unlike a project's build, a task's ends with ctx.
func (s *Store) ResolveTask(ctx context.Context, task Task, progress func(line string)) (string, engine.Image, error) {
	s.taskBuilds.Lock()
	defer s.taskBuilds.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, task.Timeout, task.TimedOut)
	defer cancel()
	name, image, err := s.resolveTask(ctx, task, progress)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return name, image, err
}

func (s *Store) resolveTask(ctx context.Context, task Task, progress func(string)) (string, engine.Image, error) {
	p := task.Policy
	if p.Image.Name == "" {
		name, err := s.buildDir(ctx, task, progress)
		if err != nil {
			return "", engine.Image{}, err
		}
		p.Image.Name = name
	}
	if _, err := s.ResolveScratch(ctx, p, progress); err != nil {
		return "", engine.Image{}, err
	}
	image, err := s.engine.Image(ctx, p.Image.Name)
	return p.Image.Name, image, err
}

// buildDir sends a whole directory as `docker build` would, and returns the image's name.
// Unlike a project's, a task's directory holds no secrets of the user's, only fixtures.
func (s *Store) buildDir(ctx context.Context, task Task, progress func(string)) (string, error) {
	dir := task.Dir
	platform, err := s.platformOf(task.Policy)
	if err != nil {
		return "", err
	}
	dockerfile := cmp.Or(task.Dockerfile, "Dockerfile")
	source, err := os.ReadFile(filepath.Join(dir, dockerfile))
	if err != nil {
		return "", fmt.Errorf("build %s: %w", dir, err)
	}
	excluded, err := readDockerignore(dir, dockerfile)
	if err != nil {
		return "", err
	}
	args := map[string]string{}
	if base := s.env.Get("PADDOCK_BASE_IMAGE"); base != "" {
		args["PADDOCK_BASE_IMAGE"] = base
	}
	maps.Copy(args, task.Args)
	name, err := taskImageName(dir, excluded, fmt.Sprint(args, platform.name)+task.Dockerfile+task.Target)
	if err != nil {
		return "", err
	}
	if _, err := s.engine.Image(ctx, name); !errors.Is(err, engine.ErrNoImage) {
		return name, err
	}
	progress("Building " + dir)
	err = WithArchive(dir, excluded, func(content io.Reader) error {
		build := engine.Build{
			Name:       name,
			Context:    content,
			Dockerfile: dockerfile,
			Target:     task.Target,
			Args:       args,
			Source:     string(source),
			Platform:   platform.name,
		}
		return s.buildOnline(ctx, build, func(string) {})
	})
	if err != nil {
		return "", fmt.Errorf("build %s: %w", dir, platform.explain(err))
	}
	return name, nil
}

// readDockerignore returns the patterns of the files that a build in dir does not get.
func readDockerignore(dir, dockerfile string) ([]string, error) {
	content, _ := os.ReadFile(filepath.Join(dir, ".dockerignore")) // most directories have none
	excluded, err := ignorefile.ReadAll(bytes.NewReader(content))
	if err != nil || len(excluded) == 0 {
		return nil, err
	}
	return append(excluded, "!"+dockerfile), nil
}

// taskImageName names an image by its build's settings and files.
func taskImageName(dir string, excluded []string, settings string) (string, error) {
	sum := sha256.New()
	fmt.Fprint(sum, settings)
	err := WithArchive(dir, excluded, func(content io.Reader) error {
		_, err := io.Copy(sum, content)
		return err
	})
	return fmt.Sprintf("%s:task-%.12x", engine.Repository, sum.Sum(nil)), err
}

// WithArchive hands use a tar archive of a directory, without the excluded patterns, in which root owns every file.
func WithArchive(dir string, excluded []string, use func(io.Reader) error) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	options := &mobyarchive.TarOptions{ExcludePatterns: excluded, ChownOpts: &mobyarchive.ChownOpts{}}
	content, err := mobyarchive.TarWithOptions(dir, options)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}
