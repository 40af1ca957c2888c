package eval

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
)

// Where Harbor's tasks expect their logs.
const (
	agentLogs    = "/logs/agent"
	verifierLogs = "/logs/verifier"
	artifactLogs = "/logs/artifacts"
)

// A harborTrial is one try at a Harbor task.
type harborTrial struct {
	*harborTask
	// sandbox is the agent's. separate is the verifier's, if that has its own.
	sandbox, separate *box.Sandbox
	// before is the working directory as the agent found it, or nil if that is too large for a diff.
	before  map[string]patch.File
	network phaseNetwork
}

func (t *harborTrial) config() box.Config { return t.withNetwork(t.agent.config(t.Agent.User)) }

// withNetwork lets a sandbox reach the hosts that both the current phase and the user allow.
func (t *harborTrial) withNetwork(config box.Config) box.Config {
	config.Network = t.network.noteRefusal
	taskAsks := t.agentNetwork().NetworkMode != noNetwork || t.verifierNetwork().NetworkMode != noNetwork
	userAllows := t.setup.AllowPublic || len(t.setup.AllowHosts) > 0
	if taskAsks && userAllows {
		config.Scratch.Reach = func(host string, port int) bool {
			return t.network.asks(host) && t.setup.permits(host, port)
		}
	}
	return config
}

func (t *harborTrial) open(ctx context.Context, config box.Config) (_ *box.Sandbox, err error) {
	// An escalation starts from a clean container.
	if err := t.close(); err != nil {
		return nil, err
	}
	t.network.enter(t.agentNetwork())
	t.sandbox, err = box.Open(ctx, t.setup.host, config)
	if err != nil {
		return nil, err
	}
	if err := emptyDirs(ctx, t.sandbox, agentLogs, artifactLogs, verifierLogs); err != nil {
		return nil, err
	}
	if err := t.agent.awaitHealth(ctx, t.sandbox); err != nil {
		return nil, err
	}
	t.before = t.workingFiles(ctx)
	return t.sandbox, nil
}

// supply asks for one attempt, since a Harbor task has only hidden tests, and those must not choose among several.
func (t *harborTrial) supply(request *session.Request) {
	request.Attempts = 1
	request.Supplied.Open = t.open
}

// workingFiles returns the files of the working directory, or nil if there are too many for a diff.
func (t *harborTrial) workingFiles(ctx context.Context) map[string]patch.File {
	if t.sandbox.Dir() == "/" {
		return nil
	}
	files, err := fetch(ctx, t.sandbox, "sample", t.sandbox.Dir())
	if err != nil {
		return nil
	}
	return files
}

// A script is one of a task's, at the same path in the container as in the task's directory.
type script struct {
	file string
	// variables is the task's own, with their references not yet filled in.
	variables map[string]string
	// command has its user, its timeout and any further variables.
	command box.Command
}

// runScript runs it as Harbor does: by its #! line, or else with the shell.
func (t *harborTrial) runScript(ctx context.Context, sandbox *box.Sandbox, s script) (output string, timedOut bool, _ error) {
	line := firstLine(filepath.Join(t.dir, s.file))
	if strings.Contains(line, "\r\n") || strings.HasPrefix(line, "\uFEFF") {
		return "", false, fmt.Errorf("%s has Windows line endings or a byte order mark, which a shell cannot run; "+
			"save it as plain UTF-8 with LF", s.file[1:])
	}
	variables, err := t.setup.variables(s.variables)
	if err != nil {
		return "", false, err
	}
	if err := mustRun(ctx, sandbox, box.Command{Args: []string{"chmod", "a+rx", s.file}, User: rootUser}); err != nil {
		return "", false, err
	}
	var printed text.TailWriter
	command := s.command
	command.Args = []string{"sh", "-c", `command -v bash >/dev/null && exec bash -c "$0"; "$0"`, s.file}
	command.Stdout = &printed
	command.Stderr = &printed
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	exit, err := sandbox.Exec(ctx, command)
	return printed.String(), exit.TimedOut, err
}

// firstLine returns the first line of a file, or its start. A file that is only in the image gives "".
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 1<<10)).ReadString('\n')
	return line
}

func (t *harborTrial) solve(ctx context.Context) (string, error) {
	if !fsinfo.Exists(filepath.Join(t.dir, "solution", "solve.sh")) {
		return "", errors.New("the task has no solution/solve.sh")
	}
	if err := upload(ctx, t.sandbox, filepath.Join(t.dir, "solution"), "/solution"); err != nil {
		return "", err
	}
	output, _, err := t.runScript(ctx, t.sandbox, script{
		file:      "/solution/solve.sh",
		variables: t.Solution.Env,
		command:   box.Command{Env: []string{"DEBIAN_FRONTEND=noninteractive"}, Timeout: cmp.Or(t.timeout, agentTimeout)},
	})
	return output, err
}

func (t *harborTrial) close() (err error) {
	for _, sandbox := range []*box.Sandbox{t.sandbox, t.separate} {
		if sandbox != nil {
			err = errors.Join(err, sandbox.Close())
		}
	}
	return err
}
