package eval

import (
	"fmt"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// resultsOf has a task for each word, and in it a trial for each letter.
func resultsOf(words ...string) *Results {
	var trials []Trial
	for task, word := range words {
		for _, letter := range word {
			trials = append(trials, Trial{Task: fmt.Sprint(task), Backend: "b", Outcome: map[rune]Outcome{'p': Passed, 'f': Failed, 'e': Error}[letter], CostUSD: new(1.0)})
		}
	}
	return summarize(trials, []contender{{Label: "b"}}, len(trials))
}

func TestScores(t *testing.T) {
	s := resultsOf("pfff", "fffe", "e").Summary.Backends[0]
	Equal(t, fmt.Sprint(s.PassAt, *s.CostPerSolved, s.Errors), "[0.125 0.25 0.375] 9 2")
	Equal(t, fmt.Sprintf("%.4f", wilson(0.8, 10)), "[0.4902 0.9433]")
	Equal(t, resultsOf("e").Summary.Backends[0].PassRate, nil)
}

func TestEachRewardHasItsOwnMean(t *testing.T) {
	trials := []Trial{
		{Task: "a", Outcome: Passed, Rewards: map[string]float64{"correct": 1, "tests_run": 12}},
		{Task: "a", Outcome: Failed, Rewards: map[string]float64{"correct": 0, "tests_run": 6}},
		{Task: "a", Outcome: Failed}, // it broke the verifier
		{Task: "a", Outcome: Error},
		{Task: "b", Outcome: Passed, Rewards: map[string]float64{"style": 2}},
	}
	Equal(t, meanRewards(trials, trials), map[string]float64{"correct": 1.0 / 3, "tests_run": 6, "style": 2})
}
