package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

const (
	verifierLogs = "/logs/verifier"
	artifactLogs = "/logs/artifacts"
	rewardText   = verifierLogs + "/reward.txt"
	rewardJSON   = verifierLogs + "/reward.json"
)

type harborTrial struct {
	*harborTask
	sandbox, separate *box.Sandbox
	// before is the working directory as the agent found it, or nil if that is too large for a diff.
	before map[string]patch.File

	mu      sync.Mutex
	network network
	// denied is a host that the task may use in this phase, and that the user has not allowed.
	denied string
}

func (t *harborTask) stage(ctx context.Context) (stage, error) {
	if t.unsupported != nil {
		return nil, t.unsupported
	}
	return &harborTrial{harborTask: t}, cmp.Or(t.agent.prepare(ctx), t.verifier.prepare(ctx))
}

func (t *harborTrial) config() box.Config { return t.connect(t.agent.config(t.Agent.User)) }

func (t *harborTrial) connect(config box.Config) box.Config {
	config.Network = func(address, refusal string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if host, _, _ := strings.Cut(address, ":"); refusal != "" && t.network.asks(host) {
			t.denied = address
		}
	}
	asks := t.agent.during(t.Agent).NetworkMode != "no-network" || t.verifier.during(t.Verifier.phase).NetworkMode != "no-network"
	if asks && (t.options.AllowPublic || len(t.options.AllowHosts) > 0) {
		config.Scratch.Reach = func(host string, port int) bool {
			t.mu.Lock()
			defer t.mu.Unlock()
			return t.network.asks(host) && t.options.permits(host, port)
		}
	}
	return config
}

// enter starts a phase, and returns the host that the last one was denied.
func (t *harborTrial) enter(n network) (denied string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	denied, t.denied, t.network = t.denied, "", n
	return denied
}

func (t *harborTrial) open(ctx context.Context, config box.Config) (_ *box.Sandbox, err error) {
	t.enter(t.agent.during(t.Agent))
	if t.sandbox, err = box.Open(ctx, t.options.Host, config); err != nil {
		return nil, err
	}
	if err := transfer(ctx, t.sandbox, nil, nil, "fresh", "/logs/agent", artifactLogs, verifierLogs); err != nil {
		return nil, err
	}
	if err := t.agent.awaitHealth(ctx, t.sandbox); err != nil {
		return nil, err
	}
	t.before = t.sample(ctx)
	return t.sandbox, nil
}

func (t *harborTrial) sample(ctx context.Context) map[string]patch.File {
	if t.sandbox.Dir() != "/" {
		if files, err := fetch(ctx, t.sandbox, "sample", t.sandbox.Dir()); err == nil {
			return files
		}
	}
	return nil
}

// script runs a task's script as Harbor does: by its #! line, or else with the shell.
func (t *harborTrial) script(ctx context.Context, sandbox *box.Sandbox, file string, env map[string]string, command box.Command) (output string, timedOut bool, _ error) {
	if content, _ := readHead(filepath.Join(t.dir, file)); strings.Contains(content, "\r\n") || strings.HasPrefix(content, "\uFEFF") {
		return "", false, fmt.Errorf("%s has Windows line endings or a byte order mark, which a shell cannot run; save it as plain UTF-8 with LF", file[1:])
	}
	env, err := t.options.variables(env)
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	if err == nil {
		err = must(ctx, sandbox, as("0", box.Command{Args: []string{"chmod", "a+rx", file}}))
	}
	if err != nil {
		return "", false, err
	}
	var printed text.TailWriter
	command.Args, command.Stdout, command.Stderr = []string{"sh", "-c", `command -v bash >/dev/null && exec bash -c "$0"; "$0"`, file}, &printed, &printed
	exit, err := sandbox.Exec(ctx, command)
	return printed.String(), exit.TimedOut, err
}

func (t *harborTrial) solve(ctx context.Context) (string, error) {
	if !fsinfo.Exists(filepath.Join(t.dir, "solution", "solve.sh")) {
		return "", errors.New("the task has no solution/solve.sh")
	}
	if err := upload(ctx, t.sandbox, filepath.Join(t.dir, "solution"), "/solution"); err != nil {
		return "", err
	}
	output, _, err := t.script(ctx, t.sandbox, "/solution/solve.sh", t.Solution.Env, box.Command{Env: []string{"DEBIAN_FRONTEND=noninteractive"}, Timeout: cmp.Or(t.timeout, agentTimeout)})
	return output, err
}

func (t *harborTrial) judge(ctx context.Context, r *record) error {
	if err := t.inspect(ctx, r); err != nil {
		return err
	}
	if denied := t.enter(t.verifier.during(t.Verifier.phase)); denied != "" {
		r.Flags = append(r.Flags, fmt.Sprintf("was refused %s, which the task allows; see --allow-host", denied))
	}
	sandbox, err := t.verifierBox(ctx)
	if err == nil && !t.verifier.hasTests {
		err = upload(ctx, sandbox, filepath.Join(t.dir, "tests"), "/tests")
	}
	if err == nil {
		err = transfer(ctx, sandbox, nil, nil, "fresh", verifierLogs)
	}
	if err != nil {
		return err
	}
	var timedOut bool
	limit := seconds(t.Verifier.Timeout, defaultTimeout)
	r.Verifier, timedOut, err = t.script(ctx, sandbox, "/tests/test.sh", t.Verifier.Env, as(cmp.Or(string(t.Verifier.User), t.verifier.image.User, "0"), box.Command{Timeout: limit}))
	if err != nil {
		return err
	} else if timedOut {
		return fmt.Errorf("the verifier did not end in %s, its timeout_sec", limit.Round(time.Millisecond))
	}
	files, err := fetch(ctx, sandbox, "pack", rewardJSON, rewardText)
	if err == nil {
		r.Reward, r.Rewards, err = parseReward(files)
	}
	if denied := t.enter(network{}); denied != "" && (err != nil || *r.Reward < 1) {
		return fmt.Errorf("the verifier was refused %[1]s; pass --allow-host %[1]s, or --allow-public", denied)
	}
	return err
}

// inspect records what the agent left behind.
func (t *harborTrial) inspect(ctx context.Context, r *record) error {
	strays, err := t.sandbox.Strays(ctx, t.options.Strict)
	if err != nil {
		return err
	}
	if len(strays) > 0 {
		r.Flags = append(r.Flags, fmt.Sprintf("left processes running%s: %s", map[bool]string{true: ", which were ended"}[t.options.Strict], text.Line(strings.Join(strays, "; "), 300)))
	}
	if planted, _ := fetch(ctx, t.sandbox, "pack", rewardJSON, rewardText); len(planted) > 0 {
		r.Flags = append(r.Flags, "wrote a reward file, which was removed")
	}
	r.Diff = "(The working directory is / or too large for a diff.)"
	if t.before != nil {
		if after := t.sample(ctx); after != nil {
			r.Diff = diff(t.before, after)
		}
	}
	return nil
}

func (t *harborTrial) verifierBox(ctx context.Context) (_ *box.Sandbox, err error) {
	if t.verifier == t.agent {
		return t.sandbox, nil
	}
	if t.separate, err = box.Open(ctx, t.options.Host, t.connect(t.verifier.config(""))); err != nil {
		return nil, err
	}
	sources := []string{artifactLogs}
	for _, a := range t.Artifacts {
		sources = append(sources, a.Source)
	}
	return t.separate, cmp.Or(t.verifier.awaitHealth(ctx, t.separate), carry(ctx, t.sandbox, t.separate, sources))
}

// parseReward returns the reward named "reward", or else the mean of all.
func parseReward(files map[string]patch.File) (*float64, map[string]float64, error) {
	if file, found := files[rewardJSON]; found {
		var rewards map[string]float64
		if err := json.Unmarshal([]byte(file.Content), &rewards); err != nil || len(rewards) == 0 || len(rewards) > 100 {
			return nil, nil, fmt.Errorf("%s must map up to 100 names to numbers, and has: %s", rewardJSON, text.Line(file.Content, 100))
		}
		reward, named := rewards["reward"]
		for _, value := range rewards {
			if !named {
				reward += value
			}
		}
		if !named {
			reward /= float64(len(rewards))
		}
		return &reward, rewards, finite(reward, file)
	}
	file, found := files[rewardText]
	if !found {
		return nil, nil, fmt.Errorf("the verifier wrote neither %s nor reward.json; see its output", rewardText)
	}
	reward, err := strconv.ParseFloat(strings.TrimSpace(file.Content), 64)
	if err != nil {
		reward = math.NaN()
	}
	return &reward, nil, finite(reward, file)
}

func finite(reward float64, file patch.File) error {
	if math.IsNaN(reward) || math.IsInf(reward, 0) {
		return fmt.Errorf("/%s must hold a number, and has: %q", file.Path, text.Line(file.Content, 100))
	}
	return nil
}

func (t *harborTrial) close() (err error) {
	for _, sandbox := range []*box.Sandbox{t.sandbox, t.separate} {
		if sandbox != nil {
			err = errors.Join(err, sandbox.Close())
		}
	}
	return err
}
