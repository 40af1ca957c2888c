package harbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

// Where Harbor's tasks expect their files.
const (
	agentLogs    = "/logs/agent"
	verifierLogs = "/logs/verifier"
	artifactLogs = "/logs/artifacts"
	testsDir     = "/tests"
	solutionDir  = "/solution"
)

// A trial is one try at a Harbor task.
type trial struct {
	*harborTask
	found *task.Findings
	// sandbox is the agent's, and handedOver is set once the agent has had it.
	sandbox    *box.Sandbox
	handedOver bool
	// local answers the sandbox's requests for the delegate of the current step.
	local atomic.Pointer[http.Handler]
	// before is the working directory as the agent found it, or nil if that is too large for a diff.
	before map[string]patch.File
	// ownTests is an archive of the image's own /tests.
	ownTests *os.File
	network  phaseNetwork
}

// Try blames the agent for all that goes wrong in a container that it has had.
func (t *harborTask) Try(ctx context.Context, agent task.Agent, found *task.Findings) (err error) {
	tr := &trial{harborTask: t, found: found}
	defer func() {
		if tr.handedOver && errors.Is(err, box.ErrUnavailable) {
			err = task.LostError{Cause: err}
		}
		if err := tr.close(); err != nil {
			found.Flag("did not clean up: " + err.Error())
		}
	}()
	var results []result
	for _, s := range t.steps {
		r, err := tr.runStep(ctx, agent, s)
		if err != nil {
			return err
		}
		results = append(results, r)
		if r.failure != "" {
			break
		}
	}
	t.sumUp(results, found)
	return nil
}

func (t *trial) runStep(ctx context.Context, agent task.Agent, s *step) (result, error) {
	t.network.enter(t.agent.during(s.Agent))
	continues := t.sandbox != nil
	if continues {
		if err := t.prepareStep(ctx, s); err != nil {
			return blameAgent(ctx, s, err)
		}
	}
	err := agent(ctx, task.Work{
		Prompt:       s.prompt,
		Instructions: t.instructions(),
		Timeout:      seconds(s.Agent.Timeout, 0),
		Config:       t.withNetwork(t.agent.config(s.Agent.User)),
		InPlace:      true,
		Continues:    len(t.steps) > 1,
		Servers:      t.servers,
		Solve:        func(ctx context.Context, _ *box.Sandbox) (string, error) { return t.solve(ctx, s) },
		Secrets:      func() ([]task.Secret, error) { return t.secrets(s) },
		Open: func(ctx context.Context, config box.Config) (*box.Sandbox, error) {
			t.local.Store(new(config.Local))
			if continues {
				return t.sandbox, nil
			}
			err := t.open(ctx, config, s)
			return t.sandbox, err
		},
	})
	if err != nil {
		return result{}, err
	}
	if !t.handedOver {
		return result{}, errors.New("the agent ended before its container had started")
	}
	return t.verify(ctx, s)
}

// blameAgent makes a step's failure of an error, unless the container or the run has ended.
func blameAgent(ctx context.Context, s *step, err error) (result, error) {
	if ctx.Err() != nil || errors.Is(err, box.ErrUnavailable) {
		return result{}, err
	}
	return result{step: s.Name, failure: err.Error()}, nil
}

// withNetwork lets a sandbox reach the hosts that both the current phase and the user allow.
func (t *trial) withNetwork(config box.Config) box.Config {
	config.Notify = t.found.Notice
	config.Network = t.network.noteRefusal
	taskAsks := false
	for _, s := range t.steps {
		taskAsks = taskAsks || t.agent.during(s.Agent).NetworkMode != noNetwork || t.verifierNetwork(s).NetworkMode != noNetwork
	}
	if userAllows := t.setup.AllowPublic || len(t.setup.AllowHosts) > 0; taskAsks && userAllows {
		config.Scratch.Reach = func(host string, port int) bool {
			return t.network.asks(host) && t.setup.Permits(host, port)
		}
	}
	return config
}

func (t *trial) verifierNetwork(s *step) network {
	return cmp.Or(s.separate, t.agent).during(s.Verifier.phase)
}

// open starts the agent's sandbox. An escalation calls it again, for a clean one.
func (t *trial) open(ctx context.Context, config box.Config, first *step) (err error) {
	if err := t.close(); err != nil {
		return err
	}
	if config.Local != nil {
		config.Local = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*t.local.Load()).ServeHTTP(w, r) })
	}
	t.sandbox, err = box.Open(ctx, t.setup.Host, config)
	if err != nil {
		return err
	}
	if err := t.agent.setUp(ctx, t.sandbox); err != nil {
		return err
	}
	if err := t.keepOwnTests(ctx); err != nil {
		return err
	}
	// A user that the image lacks is the task's fault. Later the agent could have removed it.
	if first.separate == nil && first.Verifier.User != "" {
		if err := t.sandbox.Become(ctx, string(first.Verifier.User)); err != nil {
			return err
		}
	}
	if err := t.prepareStep(ctx, first); err != nil {
		return err
	}
	t.before = t.workingFiles(ctx)
	t.handedOver = true
	return nil
}

// prepareStep takes the last step's tests away, and gives the container this one's user and files.
func (t *trial) prepareStep(ctx context.Context, s *step) error {
	files := disk{sandbox: t.sandbox}
	if t.handedOver {
		if err := errors.Join(t.restoreOwnTests(ctx), files.renew(ctx, verifierLogs)); err != nil {
			return err
		}
	}
	user := t.agent.userOr(s.Agent.User)
	if err := t.sandbox.Become(ctx, user); err != nil || s.Name == "" {
		return err
	}
	workdir := filepath.Join(s.dir, "workdir")
	if fsinfo.Exists(workdir) {
		if err := files.upload(ctx, workdir, t.sandbox.Dir()); err != nil {
			return err
		}
	}
	if fsinfo.Exists(filepath.Join(workdir, "setup.sh")) {
		if err := task.MustRun(ctx, t.sandbox, box.Command{Args: []string{"bash", "setup.sh"}}); err != nil {
			return fmt.Errorf("setup.sh failed: %w", err)
		}
	}
	return awaitHealth(ctx, t.sandbox, s.Healthcheck.health(), user)
}

// workingFiles returns the files of the working directory, or nil if there are too many for a diff.
func (t *trial) workingFiles(ctx context.Context) map[string]patch.File {
	if t.sandbox.Dir() == "/" {
		return nil
	}
	files, err := disk{sandbox: t.sandbox}.fetch(ctx, "sample", t.sandbox.Dir())
	if err != nil {
		return nil
	}
	return files
}

// runScript runs a file as Harbor does: by its #! line, or else with the shell. Variables is the task's own.
func (t *trial) runScript(
	ctx context.Context, sandbox *box.Sandbox, file string, variables map[string]string, command box.Command,
) (output string, _ box.Exit, _ error) {
	variables, err := t.setup.Variables(variables)
	if err != nil {
		return "", box.Exit{}, err
	}
	if err := task.MustRun(ctx, sandbox, box.Command{Args: []string{"chmod", "a+rx", file}, User: rootUser}); err != nil {
		return "", box.Exit{}, err
	}
	var printed text.TailWriter
	command.Args = inShell(file)
	command.Stdout = &printed
	command.Stderr = &printed
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	exit, err := sandbox.Exec(ctx, command)
	return printed.String(), exit, err
}

func (t *trial) solve(ctx context.Context, s *step) (string, error) {
	dir := filepath.Join(s.dir, "solution")
	if !fsinfo.Exists(filepath.Join(dir, "solve.sh")) {
		dir = filepath.Join(t.dir, "solution")
	}
	if !fsinfo.Exists(filepath.Join(dir, "solve.sh")) {
		return "", fmt.Errorf("%w/solve.sh", task.ErrNoSolution)
	}
	if err := checkScript(filepath.Join(dir, "solve.sh")); err != nil {
		return "", err
	}
	files := disk{sandbox: t.sandbox}
	if err := errors.Join(files.renew(ctx, solutionDir), files.upload(ctx, dir, solutionDir)); err != nil {
		return "", err
	}
	command := box.Command{Env: []string{"DEBIAN_FRONTEND=noninteractive"}, Timeout: seconds(s.Agent.Timeout, task.AgentTimeout)}
	output, _, err := t.runScript(ctx, t.sandbox, solutionDir+"/solve.sh", t.Solution.Env, command)
	return output, err
}

func (t *trial) close() (err error) {
	if t.ownTests != nil {
		err = errors.Join(t.ownTests.Close(), os.Remove(t.ownTests.Name()))
	}
	if t.sandbox != nil {
		err = errors.Join(err, t.sandbox.Close())
	}
	t.ownTests = nil
	t.sandbox = nil
	t.handedOver = false
	return err
}
