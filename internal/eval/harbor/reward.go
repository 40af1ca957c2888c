package harbor

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/text"
)

// The files in which a verifier gives its verdict.
const (
	rewardText = verifierLogs + "/reward.txt"
	rewardJSON = verifierLogs + "/reward.json"

	maxRewards = 100
	// largestReward leaves room to add up any number of them.
	largestReward = 1e100
)

// A result is the verdict on one step.
type result struct {
	step    string
	rewards map[string]float64
	// named is set if the verifier gave the rewards their names.
	named bool
	// failure, if set, ends the trial.
	failure string
}

// resultOf reads the files that a verifier wrote.
func (s *step) resultOf(files map[string]patch.File, exitCode int) (r result, err error) {
	r.step = s.Name
	if file, found := files[rewardJSON]; found {
		r.named = true
		r.rewards, err = parseNamed(file.Content)
	} else if file, found := files[rewardText]; found {
		r.rewards, err = parsePlain(file.Content)
	} else {
		err = fmt.Errorf("the verifier exited with code %d, and wrote neither %s nor reward.json; see its output",
			exitCode, rewardText)
	}
	for _, name := range slices.Sorted(maps.Keys(s.MinReward)) {
		if reward, given := r.rewards[name]; !given || reward < s.MinReward[name] {
			r.failure = fmt.Sprintf("%s is below its min_reward of %g", name, s.MinReward[name])
		}
	}
	return r, err
}

func parseNumber(written string) (_ float64, ok bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(written), 64)
	return number, err == nil && math.Abs(number) <= largestReward // which NaN is not
}

func parsePlain(content string) (map[string]float64, error) {
	reward, ok := parseNumber(content)
	if !ok {
		return nil, fmt.Errorf("%s must hold a number, and has: %q", rewardText, text.Line(content, 100))
	}
	return map[string]float64{task.MainReward: reward}, nil
}

// parseNamed takes true for 1, and false for 0.
func parseNamed(content string) (map[string]float64, error) {
	var written map[string]json.RawMessage
	ok := json.Unmarshal([]byte(content), &written) == nil && len(written) > 0 && len(written) <= maxRewards
	rewards := map[string]float64{}
	asNumbers := strings.NewReplacer("true", "1", "false", "0")
	for name, value := range written {
		reward, isNumber := parseNumber(asNumbers.Replace(string(value)))
		rewards[text.Line(name, 100)] = reward
		ok = ok && isNumber
	}
	if !ok {
		return nil, fmt.Errorf("%s must map up to 100 names to numbers, and has: %s", rewardJSON, text.Line(content, 100))
	}
	return rewards, nil
}

// sumUp gives a trial the mean of each reward over the steps that ran, or the last step's.
// A step that lacks a reward has 0 for it.
func (t *harborTask) sumUp(results []result, found *task.Findings) {
	last := results[len(results)-1]
	found.Failure = last.failure
	if len(t.Steps) > 0 {
		for _, r := range results {
			found.Steps = append(found.Steps, task.Step{Name: r.step, Rewards: r.rewards})
		}
		if last.failure != "" {
			found.Failure = "step " + last.step + ": " + last.failure
		}
	}
	if t.Strategy == "final" {
		results = []result{last}
	}
	means := map[string]float64{}
	for _, r := range results {
		for name, reward := range r.rewards {
			means[name] += reward
		}
	}
	for name := range means {
		means[name] /= float64(len(results))
	}
	found.Reward = task.RewardOf(means)
	if slices.ContainsFunc(results, func(r result) bool { return r.named }) {
		found.Rewards = means
	}
	if _, hasMain := means[task.MainReward]; !hasMain && len(means) > 1 && found.Reward < 1 {
		found.Flag(`no reward is named "reward", so each must be 1 or more`)
	}
}
