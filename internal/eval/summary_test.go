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
	Equal(t, fmt.Sprint(s.PassAt, *s.CostPerSolved, s.Errors), "[0.125 0.25 0.375] 7 2")
	Equal(t, fmt.Sprintf("%.4f", wilson(0.8, 10)), "[0.4902 0.9433]")
	Equal(t, resultsOf("e").Summary.Backends[0].PassRate, nil)
}

func TestGates(t *testing.T) {
	r := resultsOf("ppf", "ppf", "pff", "ppp", "ppp", "e")
	r.Gate(11.0/15-1e-9, resultsOf("ppp", "fff", "ppp", "ppp", "e", "ppp"))
	Equal(t, r.Summary.Missed, []string{"b regressed on 2, from 100% to 33%"})
	r = resultsOf("p", "p", "p", "p", "f")
	r.Gate(0.8, nil)
	r.Gate(0.81, resultsOf("e"))
	Equal(t, len(r.Summary.Missed), 2)
}
