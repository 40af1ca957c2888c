// Package harbor runs tasks in Harbor's format.
package harbor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/eval/compose"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/spec"
)

const maxTaskFile = 1 << 20

// A harborTask is a directory in Harbor's format.
type harborTask struct {
	file
	name, dir string
	setup     *task.Setup
	agent     *container
	// steps has one with no name, for a task that has none.
	steps   []*step
	servers []spec.Server
}

// An unsupportedError names the features that a valid task uses, and Paddock does not have.
type unsupportedError []string

func (e unsupportedError) Error() string {
	return fmt.Sprintf("the task uses what Paddock does not support: %s; run it with Harbor, or leave it out with --task",
		strings.Join(e, ", "))
}

func load(s *task.Setup, name, dir string) (*harborTask, error) {
	t := &harborTask{name: name, dir: dir, setup: s}
	path := filepath.Join(dir, "task.toml")
	content, err := fsinfo.ReadText(path, maxTaskFile)
	if err != nil {
		return nil, err
	}
	unknownKeys, err := task.DecodeTOML(content, &t.file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if missing := slices.Concat(unknownKeys, t.unsupported()); len(missing) > 0 {
		return nil, unsupportedError(missing)
	}
	if !slices.Contains([]string{"", "mean", "final"}, t.Strategy) {
		return nil, fmt.Errorf(`multi_step_reward_strategy is %q; use "mean" or "final"`, t.Strategy)
	}
	t.agent, err = t.newContainer(t.Environment, filepath.Join(dir, "environment"))
	if err != nil {
		return nil, err
	}
	return t, errors.Join(t.loadSteps(), t.loadServers())
}

func (t *harborTask) loadServers() error {
	for _, listed := range t.Environment.MCPServers {
		server := spec.Server{Name: listed.Name, URL: listed.URL, Headers: listed.Headers}
		switch listed.Transport {
		case "stdio":
			server = spec.Server{Name: listed.Name, Command: append([]string{listed.Command}, listed.Args...)}
		case "", "sse":
			server.SSE = true
		case "http", "streamable-http":
		default:
			return fmt.Errorf(`the MCP server %q has the transport %q; use "stdio", "sse" or "streamable-http"`,
				listed.Name, listed.Transport)
		}
		if server.Name == "" || server.URL == "" && (listed.Command == "" || server.Command == nil) {
			return errors.New(`each of mcp_servers needs a name and a url, or a command with transport = "stdio"`)
		}
		t.servers = append(t.servers, server)
	}
	return nil
}

func (t *harborTask) About() task.Info {
	if len(t.Steps) == 0 {
		return task.Info{Name: t.name, Prompt: t.steps[0].prompt}
	}
	var prompts []string
	for _, s := range t.steps {
		prompts = append(prompts, fmt.Sprintf("Step %s:\n%s", s.Name, strings.TrimSpace(s.prompt)))
	}
	return task.Info{Name: t.name, Prompt: strings.Join(prompts, "\n\n")}
}

// Hash leaves out the files' times, which differ in each clone.
func (t *harborTask) Hash(ctx context.Context) (string, error) {
	sum := sha256.New()
	files := os.DirFS(t.dir)
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() {
			target, _ := fs.ReadLink(files, name) // what is no link has none
			fmt.Fprintf(sum, "%q %q\n", name, target)
			return nil
		}
		content, err := files.Open(name)
		if err != nil {
			return err
		}
		defer content.Close()
		size, err := io.Copy(sum, content)
		fmt.Fprintf(sum, "%q %d\n", name, size)
		return errors.Join(err, ctx.Err())
	}
	for _, part := range []string{"task.toml", "instruction.md", "environment", "tests", "solution", "steps"} {
		if !fsinfo.Exists(filepath.Join(t.dir, part)) {
			continue
		}
		if err := fs.WalkDir(files, part, visit); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil)), nil
}

// Prepare also finds what would stop the verifier, before an agent is paid for.
func (t *harborTask) Prepare(ctx context.Context) error {
	for _, s := range t.steps {
		if _, err := t.setup.Variables(s.Verifier.Env); err != nil {
			return err
		}
	}
	if err := t.agent.prepare(ctx); err != nil {
		return err
	}
	for _, s := range t.steps {
		if s.separate == nil {
			continue
		}
		if err := s.separate.prepare(ctx); err != nil {
			return err
		}
	}
	return nil
}

// instructions tells the agent of the task's skills, if it has any.
func (t *harborTask) instructions() string {
	if t.Environment.SkillsDir == "" {
		return ""
	}
	return "There are skills for this task in " + t.Environment.SkillsDir +
		". Each folder there has a SKILL.md, which says when and how to use it."
}

// Find returns each task at or below a directory that chosen wants, named by its path from there, and the names of all.
func Find(s *task.Setup, suite string, chosen func(name string) bool) (tasks []task.Task, names []string) {
	add := func(dir string, load func(name string) (task.Task, error)) {
		name, _ := filepath.Rel(suite, dir) // both are absolute
		if name == "." {
			name = filepath.Base(suite)
		}
		name = filepath.ToSlash(name)
		names = append(names, name)
		if !chosen(name) {
			return
		}
		t, err := load(name)
		if err != nil {
			unsupported := errors.As(err, new(unsupportedError)) || errors.As(err, new(compose.Refusal))
			t = task.Broken{Name: name, Err: err, Unsupported: unsupported}
		}
		tasks = append(tasks, t)
	}
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil {
			add(dir, func(string) (task.Task, error) { return nil, err })
			return nil //nolint:nilerr // It is reported as a task, and stops no other.
		}
		if entry.Type().IsRegular() || !isTask(dir) {
			return nil
		}
		add(dir, func(name string) (task.Task, error) { return load(s, name, dir) })
		if entry.IsDir() { // and not a link to one, for which this would skip its siblings
			return fs.SkipDir
		}
		return nil
	}
	// With the separator, a suite that is a link is followed.
	_ = filepath.WalkDir(suite+string(filepath.Separator), visit) // each error has become a task
	return tasks, names
}

func isTask(dir string) bool {
	return fsinfo.Exists(filepath.Join(dir, "task.toml")) || fsinfo.Exists(filepath.Join(dir, "instruction.md"))
}
