package eval

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Report writes results.json, junit.xml, summary.md and report.html.
func (run *Run) Report(r *Results) (err error) {
	for name, write := range map[string]func(io.Writer) error{
		"results.json": func(w io.Writer) error { _, err := w.Write(jsonx.Indented(r)); return err },
		"junit.xml":    r.writeJUnit,
		"summary.md":   r.writeMarkdown,
		"report.html":  func(w io.Writer) error { return run.writePage(w, r) },
	} {
		file, errOpen := atomicwriter.New(filepath.Join(run.options.OutDir, name), 0o644)
		if errOpen != nil {
			return errOpen
		}
		buffer := bufio.NewWriter(file)
		err = errors.Join(err, write(buffer), buffer.Flush(), file.Close())
	}
	return err
}

func dollars(usd *float64) string {
	if usd == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", *usd)
}

// Table returns the scores as rows of text, under their headings.
func (r *Results) Table() [][]string {
	rows := [][]string{{"Backend", "Passed", "Pass rate (95% interval)", "pass@k", "Cost per solved", "Turns", "Time", "Malformed calls", "Errors"}}
	for _, s := range r.Summary.Backends {
		rate, atK, cost := "-", "-", dollars(s.CostPerSolved)
		if k := len(s.PassAt); k > 0 {
			rate, atK = fmt.Sprintf("%s (%s to %s)", percent(*s.PassRate), percent(s.Interval[0]), percent(s.Interval[1])), fmt.Sprintf("%s at %d", percent(s.PassAt[k-1]), k)
		}
		if s.Passed == 0 || s.Model == "" {
			cost = "-"
		}
		rows = append(rows, []string{text.Line(s.Label, 100), fmt.Sprintf("%d of %d", s.Passed, s.Judged()), rate, atK, cost,
			fmt.Sprintf("%.1f", s.MeanTurns), fmt.Sprintf("%.1f s", s.MeanSeconds), fmt.Sprint(s.MalformedCalls), fmt.Sprint(s.Errors)})
	}
	return rows
}

// Problems lists what a reader must not miss.
func (r *Results) Problems() (problems []string) {
	if r.Summary.Unfinished > 0 {
		problems = append(problems, text.Count(r.Summary.Unfinished, "trial")+" did not run to the end; continue with --resume")
	}
	if r.Summary.Errors > 0 {
		problems = append(problems, text.Count(r.Summary.Errors, "trial")+" hit an infrastructure error, which does not count against a model")
	}
	return append(problems, r.Summary.Missed...)
}

var punctuation = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#!@$:]")

// markdown keeps a name or a model's words from becoming a link, a mention or a cell.
func markdown(s string) string {
	return punctuation.ReplaceAllStringFunc(text.Line(s, 300), func(mark string) string { return fmt.Sprintf("&#%d;", mark[0]) })
}

// maxListed keeps summary.md within what a job summary can hold.
const maxListed = 100

func (r *Results) writeMarkdown(w io.Writer) error {
	var out strings.Builder
	table := func(rows [][]string) {
		for i, row := range rows {
			for _, field := range row {
				out.WriteString("| " + markdown(field) + " ")
			}
			if out.WriteString("|\n"); i == 0 {
				out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
		out.WriteString("\n")
	}
	out.WriteString("## Paddock evaluation\n\n")
	table(r.Table())
	for _, problem := range r.Problems()[:min(len(r.Problems()), maxListed)] {
		out.WriteString("- **" + markdown(problem) + "**\n")
	}
	notable := [][]string{{"Task", "Backend", "Attempt", "Outcome", "Notes"}}
	for _, t := range r.Trials {
		if (t.Outcome != Passed || len(t.Flags) > 0) && len(notable) <= maxListed {
			notable = append(notable, []string{t.Task, t.Backend, fmt.Sprint(t.Attempt), string(t.Outcome), t.Notes()})
		}
	}
	if len(notable) > 1 {
		fmt.Fprintf(&out, "\nTrials that did not pass or were flagged, up to %d:\n\n", maxListed)
		table(notable)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// Notes joins a trial's error and flags.
func (t Trial) Notes() string {
	return strings.TrimPrefix(strings.Join(append([]string{t.Error}, t.Flags...), "; "), "; ")
}

func (r *Results) writeJUnit(w io.Writer) error {
	type problem struct {
		Message string `xml:"message,attr"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Seconds float64  `xml:"time,attr"`
		Failure *problem `xml:"failure"`
		Error   *problem `xml:"error"`
	}
	type suite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Errors   int        `xml:"errors,attr"`
		Cases    []testCase `xml:"testcase"`
	}
	var document struct {
		XMLName xml.Name `xml:"testsuites"`
		Suites  []suite  `xml:"testsuite"`
	}
	for _, score := range r.Summary.Backends {
		s := suite{Name: score.Label, Tests: score.Judged() + score.Errors, Failures: score.Failed, Errors: score.Errors}
		for _, t := range r.Trials {
			c := testCase{Name: fmt.Sprintf("%s #%d", t.Task, t.Attempt), Class: t.Backend, Seconds: t.Seconds}
			switch t.Outcome {
			case Failed:
				c.Failure = &problem{cmp.Or(t.Notes(), fmt.Sprintf("the reward was %g", *t.Reward))}
			case Error:
				c.Error = &problem{t.Notes()}
			}
			if t.Backend == score.Label {
				s.Cases = append(s.Cases, c)
			}
		}
		document.Suites = append(document.Suites, s)
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	_, err := io.WriteString(w, xml.Header)
	return errors.Join(err, encoder.Encode(document))
}
