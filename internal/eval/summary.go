package eval

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// Results is results.json.
type Results struct {
	Format  int     `json:"format"`
	Trials  []Trial `json:"trials"`
	Summary struct {
		Backends []Score `json:"backends"`
		Errors   int     `json:"errors"`
		// Unfinished counts the trials that an interruption or the budget kept from ending.
		Unfinished int     `json:"unfinished"`
		SpentUSD   float64 `json:"spent_usd"`
		// Missed describes each gate that was missed.
		Missed      []string     `json:"missed_gates"`
		Regressions []Regression `json:"regressions"`
	} `json:"summary"`
}

// Score sums up one backend. Trials that ended in an error are only counted.
type Score struct {
	contender
	tally
	// PassRate is the mean over the tasks, and nil if none has a verdict.
	PassRate *float64   `json:"pass_rate"`
	Interval [2]float64 `json:"pass_rate_interval"`
	// PassAt holds pass@1, pass@2 and so on.
	PassAt         []float64 `json:"pass_at_k"`
	CostUSD        *float64  `json:"cost_usd"`
	CostPerSolved  *float64  `json:"cost_per_solved_usd"`
	MeanTurns      float64   `json:"mean_turns"`
	MeanSeconds    float64   `json:"mean_seconds"`
	MalformedCalls int       `json:"malformed_calls"`
}

type tally struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	Errors int `json:"errors"`
}

func (t *tally) add(outcome Outcome) {
	switch outcome {
	case Passed:
		t.Passed++
	case Failed:
		t.Failed++
	default:
		t.Errors++
	}
}

// Judged counts the trials with a verdict.
func (t tally) Judged() int { return t.Passed + t.Failed }

func (t tally) rate() float64 { return float64(t.Passed) / float64(t.Judged()) }

// Regression is a task that a backend did better on before.
type Regression struct {
	Task    string  `json:"task"`
	Backend string  `json:"backend"`
	Before  float64 `json:"before"`
	Now     float64 `json:"now"`
}

type cell struct{ task, backend string }

func (r *Results) cells() map[cell]tally {
	cells := map[cell]tally{}
	for _, t := range r.Trials {
		sum := cells[cell{t.Task, t.Backend}]
		sum.add(t.Outcome)
		cells[cell{t.Task, t.Backend}] = sum
	}
	return cells
}

func (r *Results) tasks() (names []string) {
	for _, t := range r.Trials {
		names = append(names, t.Task)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func summarize(trials []Trial, contenders []contender, total int) *Results {
	slices.SortStableFunc(trials, func(a, b Trial) int { return strings.Compare(a.Task, b.Task) })
	r := &Results{Format: format, Trials: trials}
	r.Summary.Unfinished, r.Summary.Missed, r.Summary.Regressions = total-len(trials), []string{}, []Regression{}
	cells, tasks := r.cells(), r.tasks()
	for _, c := range contenders {
		s, cost, priced := Score{contender: c, PassAt: []float64{}}, 0.0, true
		for _, t := range trials {
			if t.Backend != c.Label {
				continue
			}
			if s.add(t.Outcome); t.Outcome != Error {
				s.MeanTurns, s.MeanSeconds, s.MalformedCalls = s.MeanTurns+float64(t.Turns), s.MeanSeconds+t.Seconds, s.MalformedCalls+t.MalformedCalls
				cost, priced = cost+*cmp.Or(t.CostUSD, new(0.0)), priced && t.CostUSD != nil
			}
		}
		var judged []tally
		for _, task := range tasks {
			if sum := cells[cell{task, c.Label}]; sum.Judged() > 0 {
				judged = append(judged, sum)
			}
		}
		if s.Interval[1] = 1; len(judged) > 0 {
			s.PassAt = passAt(judged)
			s.PassRate, s.Interval = &s.PassAt[0], wilson(s.PassAt[0], float64(len(judged)))
			s.MeanTurns, s.MeanSeconds = s.MeanTurns/float64(s.Judged()), s.MeanSeconds/float64(s.Judged())
			if priced {
				s.CostUSD = &cost
			}
			if priced && s.Passed > 0 {
				s.CostPerSolved = new(cost / float64(s.Passed))
			}
		}
		r.Summary.Backends, r.Summary.Errors = append(r.Summary.Backends, s), r.Summary.Errors+s.Errors
	}
	return r
}

// passAt estimates, for each k that every task has enough verdicts for, the chance that one of k attempts passes.
func passAt(tasks []tally) []float64 {
	chances := make([]float64, slices.MinFunc(tasks, func(a, b tally) int { return a.Judged() - b.Judged() }).Judged())
	for _, t := range tasks {
		allFail := 1.0
		for k := range chances {
			allFail *= float64(max(t.Failed-k, 0)) / float64(t.Judged()-k)
			chances[k] += 1 - allFail
		}
	}
	for k, sum := range chances {
		chances[k] = math.Round(sum/float64(len(tasks))*1e9) / 1e9 // so that 4 of 5 meets a gate of 0.8
	}
	return chances
}

// wilson is the 95% interval of a rate over n tasks. Repeats of one task are not independent, so they do not narrow it.
func wilson(rate, n float64) [2]float64 {
	const z = 1.959964
	centre, spread := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	return [2]float64{max((centre-spread)/(1+z*z/n), 0), min((centre+spread)/(1+z*z/n), 1)}
}

// ReadBaseline reads an earlier results.json.
func ReadBaseline(path string) (*Results, error) {
	content, err := readText(path, 1<<30)
	if err != nil {
		return nil, err
	}
	r, err := jsonx.Lenient[Results]([]byte(content))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case r.Format > format:
		return nil, fmt.Errorf("%s has format %d; upgrade Paddock to read it", path, r.Format)
	case len(r.Trials) == 0:
		return nil, fmt.Errorf("%s has no trials; name the results.json of an earlier run", path)
	}
	return &r, nil
}

// regressionDrop keeps one unlucky repeat of several from failing a gate.
const regressionDrop = 0.5

// Gate records which gates were missed. The baseline may be nil.
func (r *Results) Gate(minPassRate float64, baseline *Results) {
	miss := func(format string, args ...any) {
		r.Summary.Missed = append(r.Summary.Missed, fmt.Sprintf(format, args...))
	}
	now := r.cells()
	for _, s := range r.Summary.Backends {
		if s.PassRate != nil && *s.PassRate < minPassRate {
			miss("%s passed %s, below --min-pass-rate %g", s.Label, percent(*s.PassRate), minPassRate)
		}
		if baseline == nil {
			continue
		}
		// A new model is compared with the one that it replaces.
		earlier, before, compared := s.Label, baseline.cells(), 0
		if len(baseline.Summary.Backends) == 1 {
			earlier = baseline.Summary.Backends[0].Label
		}
		for _, task := range r.tasks() {
			was, is := before[cell{task, earlier}], now[cell{task, s.Label}]
			if compared += was.Judged(); was.Judged() > 0 && is.Judged() > 0 && was.rate()-is.rate() >= regressionDrop-1e-9 {
				r.Summary.Regressions = append(r.Summary.Regressions, Regression{task, s.Label, was.rate(), is.rate()})
				miss("%s regressed on %s, from %s to %s", s.Label, task, percent(was.rate()), percent(is.rate()))
			}
		}
		if compared == 0 {
			miss("the baseline has no verdict of %s on any of these tasks", s.Label)
		}
	}
}

func percent(rate float64) string { return fmt.Sprintf("%.0f%%", 100*rate) }
