package eval

import (
	"fmt"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// regressionDrop keeps one unlucky repeat of several from failing a gate.
const regressionDrop = 0.5

// Regression is a task that a backend did better on before.
type Regression struct {
	Task    string  `json:"task"`
	Backend string  `json:"backend"`
	Before  float64 `json:"before"`
	Now     float64 `json:"now"`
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

// Gate records which gates were missed. The baseline may be nil.
func (r *Results) Gate(minPassRate float64, baseline *Results) {
	for _, s := range r.Summary.Backends {
		if s.PassRate != nil && *s.PassRate < minPassRate {
			r.miss(fmt.Sprintf("%s passed %s, below --min-pass-rate %g", s.Label, percent(*s.PassRate), minPassRate))
		}
		if baseline != nil {
			r.findRegressions(s.Label, baseline)
		}
	}
}

func (r *Results) miss(gate string) { r.Summary.Missed = append(r.Summary.Missed, gate) }

func (r *Results) findRegressions(backend string, baseline *Results) {
	// A new model is compared with the one that it replaces.
	earlier := backend
	if len(baseline.Summary.Backends) == 1 {
		earlier = baseline.Summary.Backends[0].Label
	}
	before := baseline.cells()
	now := r.cells()
	compared := false
	for _, task := range r.tasks() {
		was := before[cell{task, earlier}]
		is := now[cell{task, backend}]
		if was.Judged() == 0 {
			continue
		}
		compared = true
		const rounding = 1e-9
		if is.Judged() > 0 && was.rate()-is.rate() >= regressionDrop-rounding {
			regression := Regression{Task: task, Backend: backend, Before: was.rate(), Now: is.rate()}
			r.Summary.Regressions = append(r.Summary.Regressions, regression)
			r.miss(fmt.Sprintf("%s regressed on %s, from %s to %s", backend, task, percent(was.rate()), percent(is.rate())))
		}
	}
	if !compared {
		r.miss(fmt.Sprintf("the baseline has no verdict of %s on any of these tasks", backend))
	}
}
