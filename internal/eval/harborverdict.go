package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
)

// The files in which a verifier gives its verdict.
const (
	rewardText = verifierLogs + "/reward.txt"
	rewardJSON = verifierLogs + "/reward.json"
)

func (t *harborTrial) judge(ctx context.Context, r *record) error {
	if err := t.inspect(ctx, r); err != nil {
		return err
	}
	if denied := t.network.enter(t.verifierNetwork()); denied != "" {
		r.Flags = append(r.Flags, fmt.Sprintf("was refused %s, which the task allows; see --allow-host", denied))
	}
	sandbox, err := t.verifierSandbox(ctx)
	if err != nil {
		return err
	}
	if err := t.runTests(ctx, sandbox, r); err != nil {
		return err
	}
	err = readReward(ctx, sandbox, r)
	denied := t.network.enter(network{})
	passed := err == nil && *r.Reward >= 1
	if denied != "" && !passed {
		return fmt.Errorf("the verifier was refused %[1]s; pass --allow-host %[1]s, or --allow-public", denied)
	}
	return err
}

// inspect records what the agent left behind.
func (t *harborTrial) inspect(ctx context.Context, r *record) error {
	strays, err := t.sandbox.Strays(ctx, t.setup.Strict)
	if err != nil {
		return err
	}
	if len(strays) > 0 {
		flag := "left processes running"
		if t.setup.Strict {
			flag += ", which were ended"
		}
		r.Flags = append(r.Flags, flag+": "+text.Line(strings.Join(strays, "; "), 300))
	}
	if planted, _ := fetch(ctx, t.sandbox, "pack", rewardJSON, rewardText); len(planted) > 0 {
		r.Flags = append(r.Flags, "wrote a reward file, which was removed")
	}
	r.Diff = "(The working directory is / or too large for a diff.)"
	if t.before == nil {
		return nil
	}
	if after := t.workingFiles(ctx); after != nil {
		r.Diff = diff(t.before, after)
	}
	return nil
}

// verifierSandbox returns the agent's own sandbox, or else starts the verifier's, with the agent's artifacts.
func (t *harborTrial) verifierSandbox(ctx context.Context) (_ *box.Sandbox, err error) {
	if t.verifier == t.agent {
		return t.sandbox, nil
	}
	t.separate, err = box.Open(ctx, t.setup.host, t.withNetwork(t.verifier.config("")))
	if err != nil {
		return nil, err
	}
	if err := t.verifier.awaitHealth(ctx, t.separate); err != nil {
		return nil, err
	}
	sources := []string{artifactLogs}
	for _, a := range t.Artifacts {
		sources = append(sources, a.Source)
	}
	return t.separate, copyArtifacts(ctx, t.sandbox, t.separate, sources)
}

// runTests runs the task's tests, with nothing of the agent's where their verdict goes, and records their output.
func (t *harborTrial) runTests(ctx context.Context, sandbox *box.Sandbox, r *record) error {
	if !t.verifier.hasTests {
		if err := upload(ctx, sandbox, filepath.Join(t.dir, "tests"), "/tests"); err != nil {
			return err
		}
	}
	if err := emptyDirs(ctx, sandbox, verifierLogs); err != nil {
		return err
	}
	limit := seconds(t.Verifier.Timeout, defaultTimeout)
	user := cmp.Or(string(t.Verifier.User), t.verifier.image.User, rootUser)
	output, timedOut, err := t.runScript(ctx, sandbox, script{
		file:      "/tests/test.sh",
		variables: t.Verifier.Env,
		command:   box.Command{User: user, Timeout: limit},
	})
	r.Verifier = output
	if err != nil {
		return err
	}
	if timedOut {
		return fmt.Errorf("the verifier did not end in %s, its timeout_sec", limit.Round(time.Millisecond))
	}
	return nil
}

func readReward(ctx context.Context, sandbox *box.Sandbox, r *record) error {
	files, err := fetch(ctx, sandbox, "pack", rewardJSON, rewardText)
	if err != nil {
		return err
	}
	r.Reward, r.Rewards, err = parseReward(files)
	return err
}

// parseReward returns the trial's reward, and the named ones if the verifier wrote JSON.
func parseReward(files map[string]patch.File) (*float64, map[string]float64, error) {
	if file, found := files[rewardJSON]; found {
		return parseNamedRewards(file)
	}
	file, found := files[rewardText]
	if !found {
		return nil, nil, fmt.Errorf("the verifier wrote neither %s nor reward.json; see its output", rewardText)
	}
	reward, err := strconv.ParseFloat(strings.TrimSpace(file.Content), 64)
	if err != nil {
		reward = math.NaN()
	}
	return &reward, nil, checkFinite(reward, file)
}

// parseNamedRewards takes the reward named "reward", or else the mean of all.
func parseNamedRewards(file patch.File) (*float64, map[string]float64, error) {
	var rewards map[string]float64
	if err := json.Unmarshal([]byte(file.Content), &rewards); err != nil || len(rewards) == 0 || len(rewards) > 100 {
		return nil, nil, fmt.Errorf("%s must map up to 100 names to numbers, and has: %s",
			rewardJSON, text.Line(file.Content, 100))
	}
	reward, named := rewards["reward"]
	if !named {
		for _, value := range rewards {
			reward += value
		}
		reward /= float64(len(rewards))
	}
	return &reward, rewards, checkFinite(reward, file)
}

func checkFinite(reward float64, file patch.File) error {
	if math.IsNaN(reward) || math.IsInf(reward, 0) {
		return fmt.Errorf("/%s must hold a number, and has: %q", file.Path, text.Line(file.Content, 100))
	}
	return nil
}
