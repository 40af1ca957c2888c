package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
)

// A harborTask is a directory in Harbor's format.
type harborTask struct {
	taskInfo
	harborFile
	dir   string
	setup *setup
	// refusal, if set, is why every trial of it is an error.
	refusal error
	// agent and verifier are the same, unless the verifier has a container of its own.
	agent, verifier *container
}

func (t *harborTask) about() taskInfo { return t.taskInfo }

// canary matches the markers at the top of an instruction, which are not for the agent.
var canary = text.Pattern(`(?i)\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)\s*\n)+`)

func loadHarborTask(s *setup, name, dir string) (*harborTask, error) {
	t := &harborTask{dir: dir, setup: s}
	unknownKeys, err := readTOML(filepath.Join(dir, "task.toml"), &t.harborFile)
	if err != nil {
		return nil, err
	}
	t.name = name
	t.timeout = seconds(t.Agent.Timeout, 0)
	if missing := slices.Concat(unknownKeys, t.missingFeatures()); len(missing) > 0 {
		t.refusal = fmt.Errorf("the task uses what Paddock does not support: %s; "+
			"run it with Harbor, or leave it out with --task", strings.Join(missing, ", "))
		return t, nil
	}
	prompt, err := readText(filepath.Join(dir, "instruction.md"), session.MaxPrompt)
	if err != nil {
		return nil, err
	}
	t.prompt = canary().ReplaceAllString(prompt, "")
	if err := t.chooseContainers(); err != nil {
		return nil, fmt.Errorf("task %s: %w", name, err)
	}
	if err := t.check(); err != nil {
		return nil, fmt.Errorf("task %s: %w", name, err)
	}
	return t, nil
}

// missingFeatures names, in order, each feature that the task uses and Paddock does not have.
func (t *harborTask) missingFeatures() []string {
	features := t.unsupported()
	composeFiles := []string{"environment/docker-compose.yaml", "environment/docker-compose.yml", "tests/docker-compose.yaml"}
	for _, name := range composeFiles {
		if fsinfo.Exists(filepath.Join(t.dir, name)) {
			features = append(features, "compose ("+name+")")
		}
	}
	slices.Sort(features)
	return slices.Compact(features)
}

// chooseContainers decides on the containers as Harbor does.
func (t *harborTask) chooseContainers() (err error) {
	t.agent, err = newContainer(t.setup, t.Environment, filepath.Join(t.dir, "environment"))
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"", "shared", "separate"}, t.Verifier.Mode) {
		return fmt.Errorf(`verifier.environment_mode is %q; use "shared" or "separate"`, t.Verifier.Mode)
	}
	if t.Verifier.Mode != "separate" && t.Verifier.Environment == nil {
		t.verifier = t.agent
		return nil
	}
	t.verifier, err = t.separateVerifier()
	return err
}

// separateVerifier has the verifier's own image if the task names or describes one, and else the agent's.
func (t *harborTask) separateVerifier() (*container, error) {
	described := t.Environment
	described.Image = ""
	if t.Verifier.Environment != nil {
		described = *t.Verifier.Environment
	}
	tests := filepath.Join(t.dir, "tests")
	if described.Image == "" && !fsinfo.Exists(filepath.Join(tests, "Dockerfile")) {
		described.Image = t.Environment.Image
		return newContainer(t.setup, described, t.agent.dir)
	}
	verifier, err := newContainer(t.setup, described, tests)
	if err != nil {
		return nil, err
	}
	verifier.hasTests = true
	return verifier, nil
}

// check refuses a task that could not run, and cleans the paths of its artifacts.
func (t *harborTask) check() error {
	for i, a := range t.Artifacts {
		source := path.Clean(a.Source)
		if !path.IsAbs(source) || source == "/" {
			return fmt.Errorf("the artifact %q must be an absolute path below /", a.Source)
		}
		t.Artifacts[i].Source = source
	}
	if !t.verifier.hasTests && !fsinfo.Exists(filepath.Join(t.dir, "tests", "test.sh")) {
		return errors.New("it has no tests/test.sh")
	}
	return errors.Join(t.Agent.check(), t.Verifier.check())
}

func (t *harborTask) newTrial(ctx context.Context) (trialSandbox, error) {
	if t.refusal != nil {
		return nil, t.refusal
	}
	errAgent := t.agent.prepare(ctx)
	errVerifier := t.verifier.prepare(ctx)
	if err := cmp.Or(errAgent, errVerifier); err != nil {
		return nil, err
	}
	return &harborTrial{harborTask: t}, nil
}

func (t *harborTask) agentNetwork() network    { return t.agent.during(t.Agent) }
func (t *harborTask) verifierNetwork() network { return t.verifier.during(t.Verifier.phase) }
