package eval

import (
	"math"
	"slices"
	"strings"
)

// Results is results.json.
type Results struct {
	Format int `json:"format"`
	origin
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
		// Comparisons has one for each backend that was compared with a baseline.
		Comparisons []Comparison `json:"comparisons,omitempty"`
		// Reruns counts the trials that --resume has run again.
		Reruns int `json:"reruns,omitempty"`
		// Recommendation is set if there are several backends.
		Recommendation *Recommendation `json:"recommendation,omitempty"`
	} `json:"summary"`
}

// Score sums up one backend. Trials that ended in an error count only in Errors and in the costs.
type Score struct {
	contender
	tally
	// PassRate is the mean over the tasks, and nil if none has a verdict.
	PassRate *float64   `json:"pass_rate"`
	Interval [2]float64 `json:"pass_rate_interval"`
	// PassAt holds pass@1, pass@2 and so on.
	PassAt []float64 `json:"pass_at_k"`
	// MeanRewards has the mean of each named reward, over the trials of the tasks that give it.
	MeanRewards map[string]float64 `json:"mean_rewards,omitempty"`
	// CostUSD is all that was spent. CostPerSolved leaves out the tries that were run again.
	CostUSD        *float64 `json:"cost_usd"`
	CostPerSolved  *float64 `json:"cost_per_solved_usd"`
	MeanTurns      float64  `json:"mean_turns"`
	MeanSeconds    float64  `json:"mean_seconds"`
	MalformedCalls int      `json:"malformed_calls"`
}

// A tally counts trials by their outcome.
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

// A cell names the trials of one backend at one task.
type cell struct{ task, backend string }

func (t Trial) cell() cell { return cell{t.Task, t.Backend} }

func (r *Results) cells() map[cell]tally {
	cells := map[cell]tally{}
	for _, t := range r.Trials {
		sum := cells[t.cell()]
		sum.add(t.Outcome)
		cells[t.cell()] = sum
	}
	return cells
}

// tasks returns the sorted names of the tasks that have a trial.
func (r *Results) tasks() (names []string) {
	for _, t := range r.Trials {
		names = append(names, t.Task)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// summarize scores the trials that ended, out of the total that were planned.
func summarize(trials []Trial, contenders []contender, total int) *Results {
	slices.SortStableFunc(trials, func(a, b Trial) int { return strings.Compare(a.Task, b.Task) })
	r := &Results{Format: format, Trials: trials}
	r.Summary.Unfinished = total - len(trials)
	r.Summary.Missed = []string{}
	r.Summary.Regressions = []Regression{}
	cells := r.cells()
	tasks := r.tasks()
	for _, c := range contenders {
		var judged []tally
		for _, task := range tasks {
			if sum := cells[cell{task, c.Label}]; sum.Judged() > 0 {
				judged = append(judged, sum)
			}
		}
		s := scoreOf(c, trials, judged)
		r.Summary.Backends = append(r.Summary.Backends, s)
		r.Summary.Errors += s.Errors
	}
	for _, t := range trials {
		if len(t.Reruns) > 0 {
			r.Summary.Reruns++
		}
	}
	return r
}

// scoreOf sums up a contender's share of the trials. Judged has its tally for each task with a verdict.
func scoreOf(c contender, trials []Trial, judged []tally) Score {
	s := Score{contender: c, PassAt: []float64{}, Interval: [2]float64{0, 1}}
	var own []Trial
	var turns, elapsed float64
	for _, t := range trials {
		if t.Backend != c.Label {
			continue
		}
		own = append(own, t)
		s.add(t.Outcome)
		if t.Outcome != Error {
			turns += float64(t.Turns)
			elapsed += t.Seconds
			s.MalformedCalls += t.MalformedCalls
		}
	}
	s.addCosts(own)
	if len(judged) == 0 {
		return s
	}
	s.PassAt = passAt(judged)
	s.PassRate = &s.PassAt[0]
	s.Interval = wilson(s.PassAt[0], float64(len(judged)))
	s.MeanRewards = meanRewards(own, trials)
	s.MeanTurns = turns / float64(s.Judged())
	s.MeanSeconds = elapsed / float64(s.Judged())
	return s
}

// addCosts leaves them unknown if that of any trial is. One in which the model never answered has cost nothing.
func (s *Score) addCosts(trials []Trial) {
	var cost, wasted float64
	known := false
	for _, t := range trials {
		switch {
		case t.CostUSD != nil:
			cost += *t.CostUSD
			known = true
		case t.Turns > 0:
			return
		}
		wasted += t.WastedUSD
	}
	if !known {
		return
	}
	s.CostUSD = new(cost + wasted)
	if s.Passed > 0 {
		s.CostPerSolved = new(cost / float64(s.Passed))
	}
}

// meanRewards counts 0 for a trial that lacks a reward which any trial of its task has: its agent may have broken the verifier.
func meanRewards(own, all []Trial) map[string]float64 {
	names := map[string]map[string]bool{}
	for _, t := range all {
		for name := range t.Rewards {
			if names[t.Task] == nil {
				names[t.Task] = map[string]bool{}
			}
			names[t.Task][name] = true
		}
	}
	means := map[string]float64{}
	counts := map[string]float64{}
	for _, t := range own {
		for name := range names[t.Task] {
			if t.Outcome != Error {
				means[name] += t.Rewards[name]
				counts[name]++
			}
		}
	}
	for name := range means {
		means[name] /= counts[name]
	}
	return means
}

// passAt estimates, for each k that every task has enough verdicts for, the chance that one of k attempts passes.
func passAt(tasks []tally) []float64 {
	leastTried := slices.MinFunc(tasks, func(a, b tally) int { return a.Judged() - b.Judged() })
	chances := make([]float64, leastTried.Judged())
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
	centre := rate + z*z/(2*n)
	spread := z * math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	scale := 1 + z*z/n
	return [2]float64{max((centre-spread)/scale, 0), min((centre+spread)/scale, 1)}
}
