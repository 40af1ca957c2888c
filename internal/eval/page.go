package eval

import (
	_ "embed"
	"html/template"
	"io"
	"iter"
	"path/filepath"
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
