package task

import (
	"math"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/text"
)

// maxNotices bounds those of the sandboxes that one trial keeps.
const maxNotices = 5

// Findings is what came of a trial.
type Findings struct {
	Reward float64
	// Rewards is set if the verifier named them.
	Rewards map[string]float64
	// Failure, if set, is why the trial fails whatever its reward.
	Failure string
	Steps   []Step
	// Diff is the agent's change, and Output the verifier's.
	Diff, Output string
	// Logs holds the files that the verifier left, by their paths with slashes.
	Logs map[string]string

	mu      sync.Mutex
	flags   []string
	notices int
}

// A Step is the result of one part of a task that has several.
type Step struct {
	Name    string             `json:"name"`
	Rewards map[string]float64 `json:"rewards"`
}

// Passed reports whether the trial did.
func (f *Findings) Passed() bool { return f.Failure == "" && f.Reward >= 1 }

// Flag adds something that a reader should know, once.
func (f *Findings) Flag(flag string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(flag)
}

// Notice is Flag for a sandbox, which may have very many. It may be called from any goroutine.
func (f *Findings) Notice(notice string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.notices < maxNotices && f.add(notice) {
		f.notices++
	}
}

func (f *Findings) add(flag string) (isNew bool) {
	flag = text.Line(flag, 400)
	if slices.Contains(f.flags, flag) {
		return false
	}
	f.flags = append(f.flags, flag)
	return true
}

// Flags returns them in their order.
func (f *Findings) Flags() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.flags)
}

// MainReward is the name of the one that decides a trial.
const MainReward = "reward"

// RewardOf returns the MainReward. Where there is none, each must be reached, so it returns the least.
func RewardOf(rewards map[string]float64) float64 {
	if reward, named := rewards[MainReward]; named || len(rewards) == 0 {
		return reward
	}
	least := math.Inf(1)
	for _, reward := range rewards {
		least = min(least, reward)
	}
	return least
}
