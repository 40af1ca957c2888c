package eval

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
)

// junitReport is junit.xml.
type junitReport struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

// A junitSuite holds the trials of one backend.
type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

// A junitCase is one trial.
type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

// A junitProblem says why a trial did not pass.
type junitProblem struct {
	Message string `xml:"message,attr"`
}

func (r *Results) writeJUnit(w io.Writer) error {
	var document junitReport
	for _, score := range r.Summary.Backends {
		suite := junitSuite{
			Name:     score.Label,
			Tests:    score.Judged() + score.Errors,
			Failures: score.Failed,
			Errors:   score.Errors,
		}
		for _, t := range r.Trials {
			if t.Backend == score.Label {
				suite.Cases = append(suite.Cases, junitCaseOf(t))
			}
		}
		document.Suites = append(document.Suites, suite)
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(document)
}

func junitCaseOf(t Trial) junitCase {
	c := junitCase{Name: fmt.Sprintf("%s #%d", t.Task, t.Attempt), Class: t.Backend, Seconds: t.Seconds}
	switch t.Outcome {
	case Failed:
		c.Failure = &junitProblem{cmp.Or(t.Notes(), fmt.Sprintf("the reward was %g", *t.Reward))}
	case Error:
		c.Error = &junitProblem{t.Notes()}
	}
	return c
}
