package eval

import (
	"cmp"
	_ "embed"
	"fmt"
	html "html/template"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

//go:embed report.html
var pageSource string

type page struct {
	*Results
	Suite string
	Rows  []row
	Plot  plot
}

type row struct {
	ID           int
	Task, Prompt string
	Cells        []column
}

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

// The plot's area, in the units of its view sandbox.
const plotLeft, plotWidth, plotTop, plotHeight = 50, 460, 20, 200

type plot struct {
	Axis   string
	Ticks  []mark
	Points []mark
}

type mark struct {
	Label           string
	X, Y, Low, High float64
}

// plot has the cost of a trial against the pass rate, or its time where no cost is known.
func (r *Results) plot() (p plot) {
	value, unit := func(s Score) *float64 { return &s.MeanSeconds }, "%.3g s"
	p.Axis = "Seconds per trial (no backend has a price)"
	for _, s := range r.Summary.Backends {
		if s.CostUSD != nil {
			p.Axis, unit = "Cost per trial", "$%.3g"
			value = func(s Score) *float64 {
				if s.CostUSD == nil {
					return nil
				}
				return new(*s.CostUSD / float64(s.Judged()))
			}
		}
	}
	most := 0.0
	y := func(rate float64) float64 { return plotTop + plotHeight*(1-rate) }
	for _, s := range r.Summary.Backends {
		if x := value(s); x != nil && s.PassRate != nil {
			most, p.Points = max(most, *x), append(p.Points, mark{text.Line(s.Label, 24), *x, y(*s.PassRate), y(s.Interval[0]), y(s.Interval[1])})
		}
	}
	most = cmp.Or(most, 1) * 1.2
	for i := range p.Points {
		p.Points[i].X = plotLeft + plotWidth*p.Points[i].X/most
	}
	for i := range 5 {
		share := float64(i) / 4
		p.Ticks = append(p.Ticks, mark{Label: fmt.Sprintf(unit, most*share), X: plotLeft + plotWidth*share, Y: y(share), High: 100 * share})
	}
	return p
}

func diffLines(diff string) (lines []step) {
	for line := range strings.Lines(diff) {
		lines = append(lines, step{map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]], line})
	}
	return lines
}

func (run *Run) writePage(w io.Writer, r *Results) error {
	layout, err := html.New("").Funcs(html.FuncMap{"printable": text.Printable, "dollars": dollars, "diffLines": diffLines}).Parse(pageSource)
	if err != nil {
		return err
	}
	p, trials := page{Results: r, Suite: filepath.Base(run.options.Suite), Plot: r.plot()}, map[cell][]Trial{}
	for _, t := range r.Trials {
		trials[cell{t.Task, t.Backend}] = append(trials[cell{t.Task, t.Backend}], t)
	}
	cells := r.cells()
	for i, t := range run.tasks {
		line := row{ID: i, Task: t.about().name, Prompt: text.Ends(t.about().prompt, maxStep)}
		for _, c := range run.contenders {
			here := cell{line.Task, c.Label}
			line.Cells = append(line.Cells, column{cells[here], c.Label, func(yield func(record) bool) {
				for _, trial := range trials[here] {
					full, _ := run.read(trial) // without its file a trial has no transcript
					if full.Trial = trial; !yield(full) {
						return
					}
				}
			}})
		}
		p.Rows = append(p.Rows, line)
	}
	return layout.Execute(w, p)
}
