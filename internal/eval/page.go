package eval

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

//go:embed report.html
var pageSource string

// page is what report.html is filled in with.
type page struct {
	*Results
	Suite string
	Rows  []row
	Plot  plot
}

// A row is one task on the page.
type row struct {
	ID           int
	Task, Prompt string
	Notes        []string
	Cells        []column
}

// A column is one backend's trials of a row's task.
type column struct {
	tally
	Backend string
	// Records reads one at a time, so that memory does not grow with the run.
	Records iter.Seq[record]
}

// Class names the colour of a cell.
func (c column) Class() string {
	switch {
	case c.Judged() == 0:
		return "error"
	case c.Failed == 0:
		return "passed"
	case c.Passed == 0:
		return "failed"
	}
	return "mixed"
}

func diffLines(diff string) (lines []step) {
	for line := range strings.Lines(diff) {
		kind := ""
		switch line[0] {
		case '+':
			kind = "added"
		case '-':
			kind = "removed"
		case '@':
			kind = "hunk"
		}
		lines = append(lines, step{Kind: kind, Text: line})
	}
	return lines
}

func (run *Run) writePage(w io.Writer, r *Results) error {
	functions := template.FuncMap{"printable": text.Printable, "dollars": dollars, "diffLines": diffLines}
	layout, err := template.New("").Funcs(functions).Parse(pageSource)
	if err != nil {
		return err
	}
	return layout.Execute(w, page{Results: r, Suite: filepath.Base(run.suite.Suite), Rows: run.pageRows(r), Plot: r.plot()})
}

func (run *Run) pageRows(r *Results) (rows []row) {
	trials := map[cell][]Trial{}
	for _, t := range r.Trials {
		trials[t.cell()] = append(trials[t.cell()], t)
	}
	tallies := r.cells()
	for i, t := range run.suite.tasks {
		about := t.About()
		line := row{ID: i, Task: about.Name, Prompt: text.Ends(about.Prompt, maxStep), Notes: about.Notes}
		for _, c := range run.contenders {
			here := cell{line.Task, c.Label}
			line.Cells = append(line.Cells, column{tally: tallies[here], Backend: c.Label, Records: run.recordsOf(trials[here])})
		}
		rows = append(rows, line)
	}
	return rows
}

func (run *Run) recordsOf(trials []Trial) iter.Seq[record] {
	return func(yield func(record) bool) {
		for _, trial := range trials {
			full, _ := run.records.read(trial) // without its file a trial has no transcript
			full.Trial = trial
			if !yield(full) {
				return
			}
		}
	}
}

// The plot's area, in the units of its viewBox.
const plotLeft, plotWidth, plotTop, plotHeight = 50, 460, 20, 200

// A plot shows each backend's pass rate against what a trial takes.
type plot struct {
	Axis   string
	Ticks  []mark
	Points []mark
}

// A mark is a backend's point, with the ends of its interval in Low and High,
// or a tick of both axes, with its pass rate in percent in High.
type mark struct {
	Label           string
	X, Y, Low, High float64
}

// An axis is a measure of what a trial takes.
type axis struct {
	title, tickFormat string
	value             func(Score) (_ float64, known bool)
}

// horizontalAxis is the cost of a trial, or its time where no cost is known.
func (r *Results) horizontalAxis() axis {
	if slices.ContainsFunc(r.Summary.Backends, func(s Score) bool { return s.CostUSD != nil }) {
		return axis{title: "Cost per trial", tickFormat: "$%.3g", value: costPerTrial}
	}
	return axis{title: "Seconds per trial (no backend has a price)", tickFormat: "%.3g s", value: secondsPerTrial}
}

func costPerTrial(s Score) (float64, bool) {
	if s.CostUSD == nil {
		return 0, false
	}
	return *s.CostUSD / float64(s.Judged()+s.Errors), true
}

func secondsPerTrial(s Score) (float64, bool) { return s.MeanSeconds, true }

func heightOf(rate float64) float64 { return plotTop + plotHeight*(1-rate) }

func (r *Results) plot() plot {
	horizontal := r.horizontalAxis()
	p := plot{Axis: horizontal.title}
	most := 0.0
	for _, s := range r.Summary.Backends {
		value, known := horizontal.value(s)
		if !known || s.PassRate == nil {
			continue
		}
		most = max(most, value)
		p.Points = append(p.Points, mark{
			Label: text.Line(s.Label, 24),
			X:     value, // scaled below, once the largest is known
			Y:     heightOf(*s.PassRate),
			Low:   heightOf(s.Interval[0]),
			High:  heightOf(s.Interval[1]),
		})
	}
	const margin = 1.2
	end := cmp.Or(most, 1) * margin
	for i := range p.Points {
		p.Points[i].X = plotLeft + plotWidth*p.Points[i].X/end
	}
	for _, share := range []float64{0, 0.25, 0.5, 0.75, 1} {
		p.Ticks = append(p.Ticks, mark{
			Label: fmt.Sprintf(horizontal.tickFormat, end*share),
			X:     plotLeft + plotWidth*share,
			Y:     heightOf(share),
			High:  100 * share,
		})
	}
	return p
}
