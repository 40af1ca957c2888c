package harbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/text"
)

// verify judges the work of one step.
func (t *trial) verify(ctx context.Context, s *step) (result, error) {
	if err := errors.Join(t.inspect(ctx), t.collect(ctx, s)); err != nil {
		return blameAgent(ctx, s, err)
	}
	if denied := t.network.enter(t.verifierNetwork(s)); denied != "" {
		t.found.Flag(fmt.Sprintf("was refused %s, which the task allows; see --allow-host", denied))
	}
	sandbox := t.sandbox
	var err error
	if s.separate == nil {
		err = t.restoreOwnTests(ctx)
	} else {
		sandbox, err = t.openVerifier(ctx, s)
		if err != nil {
			t.handedOver = false // whatever went wrong, the agent had no part in it
			return result{}, err
		}
		defer func() { t.setup.Host.LogCleanUp("close a verifier's sandbox", sandbox.Close()) }()
		err = copyArtifacts(ctx, t.sandbox, sandbox, slices.Clone(s.Artifacts))
	}
	if err != nil {
		return blameAgent(ctx, s, err)
	}
	r, err := t.runTests(ctx, sandbox, s)
	denied := t.network.enter(network{})
	if err != nil {
		r, err = blameAgent(ctx, s, err)
	}
	if denied != "" && (r.failure != "" || task.RewardOf(r.rewards) < 1) {
		t.found.Flag(fmt.Sprintf("the verifier was refused %[1]s; pass --allow-host %[1]s, or --allow-public", denied))
	}
	return r, err
}

// inspect records what the agent left behind.
func (t *trial) inspect(ctx context.Context) error {
	strays, err := t.sandbox.Strays(ctx, t.setup.Strict)
	if err != nil {
		return err
	}
	if len(strays) > 0 {
		flag := "left processes running"
		if t.setup.Strict {
			flag += ", which were ended"
		}
		t.found.Flag(flag + ": " + text.Line(strings.Join(strays, "; "), 300))
	}
	if planted, _ := (disk{sandbox: t.sandbox}).fetch(ctx, "pack", rewardJSON, rewardText); len(planted) > 0 {
		t.found.Flag("wrote a reward file, which was removed")
	}
	t.found.Diff = "(The working directory is / or too large for a diff.)"
	if t.before == nil {
		return nil
	}
	if after := t.workingFiles(ctx); after != nil {
		t.found.Diff = diff(t.before, after)
	}
	return nil
}

// collect runs the hooks. As in Harbor, one that fails leaves the verdict to the tests.
func (t *trial) collect(ctx context.Context, s *step) error {
	for _, h := range s.Verifier.Collect {
		command := box.Command{Args: inShell(h.Command), Timeout: seconds(h.Timeout, time.Minute), User: string(h.User)}
		command.Service = otherService(h.Service)
		if command.Service == "" {
			command.User = t.agent.userOr(h.User)
		}
		err := task.MustRun(ctx, t.sandbox, command)
		if errors.Is(err, box.ErrUnavailable) {
			return err
		}
		if err != nil {
			t.found.Flag("a hook of verifier.collect failed: " + err.Error())
		}
	}
	return nil
}

// keepOwnTests saves what the image has in /tests, where the agent could add a file of its own.
func (t *trial) keepOwnTests(ctx context.Context) (err error) {
	t.ownTests, err = os.CreateTemp("", "paddock-tests-")
	if err != nil {
		return err
	}
	return disk{sandbox: t.sandbox}.run(ctx, nil, t.ownTests, "pack", testsDir)
}

func (t *trial) restoreOwnTests(ctx context.Context) error {
	if _, err := t.ownTests.Seek(0, io.SeekStart); err != nil {
		return err
	}
	files := disk{sandbox: t.sandbox}
	if err := files.renew(ctx, testsDir); err != nil {
		return err
	}
	return files.run(ctx, t.ownTests, nil, "unpack", "/")
}

// openVerifier returns a sandbox that has nothing of the agent's yet.
func (t *trial) openVerifier(ctx context.Context, s *step) (*box.Sandbox, error) {
	sandbox, err := box.Open(ctx, t.setup.Host, t.withNetwork(s.separate.config(s.Verifier.User)))
	if err != nil {
		return nil, err
	}
	if err := s.separate.setUp(ctx, sandbox); err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return sandbox, nil
}

// runTests runs a step's tests, with nothing of the agent's where their verdict goes, and keeps their output and logs.
func (t *trial) runTests(ctx context.Context, sandbox *box.Sandbox, s *step) (result, error) {
	files := disk{sandbox: sandbox}
	where := cmp.Or(s.separate, t.agent)
	for _, dir := range s.tests {
		if where.hasTests {
			break
		}
		if err := files.upload(ctx, dir, testsDir); err != nil {
			return result{}, err
		}
	}
	if err := files.renew(ctx, verifierLogs); err != nil {
		return result{}, err
	}
	limit := seconds(s.Verifier.Timeout, task.DefaultTimeout)
	command := box.Command{User: where.userOr(s.Verifier.User), Timeout: limit}
	output, exit, err := t.runScript(ctx, sandbox, testsDir+"/test.sh", s.Verifier.Env, command)
	if s.Name != "" {
		output = "Step " + s.Name + ":\n" + output
	}
	t.found.Output += output
	if err != nil {
		return result{}, err
	}
	t.keepLogs(ctx, files, s)
	if exit.TimedOut {
		return result{}, fmt.Errorf("the verifier did not end in %s, its timeout_sec", limit.Round(time.Millisecond))
	}
	written, err := files.fetch(ctx, "pack", rewardJSON, rewardText)
	if err != nil {
		return result{}, err
	}
	return s.resultOf(written, exit.Code)
}

// maxLogs bounds the files that are kept of one verifier.
const maxLogs = 1000

func (t *trial) keepLogs(ctx context.Context, files disk, s *step) {
	logs, err := files.fetch(ctx, "pack", verifierLogs)
	if err != nil || len(logs) > maxLogs {
		t.found.Flag("only a part of " + verifierLogs + " was kept; the limits are 16 MiB and 1,000 files")
	}
	if t.found.Logs == nil {
		t.found.Logs = map[string]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(logs))[:min(len(logs), maxLogs)] {
		t.found.Logs[path.Join(s.Name, strings.TrimPrefix(name, verifierLogs+"/"))] = logs[name].Content
	}
}
