package box

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/testoutput"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxEventBytes bounds all that the guest says of one run. It is enough for about a million tests.
	maxEventBytes = 256 << 20
	// Only so many failures keep their output, and only so much of it.
	maxOutputs  = 200
	outputBytes = 2500
)

// An eventReader puts the wire.TestEvents of one run into a Verification, with their secret values masked.
type eventReader struct {
	into *Verification
	mask func(string) string

	unfinished []byte
	size       int
	failures   int
	// runnerExit is the code with which the first failing runner would have ended.
	runnerExit int
	// sawTestRun is set once a test has passed or failed.
	sawTestRun bool
}

func (r *eventReader) Write(p []byte) (int, error) {
	r.size += len(p)
	if r.size > maxEventBytes {
		return 0, errors.New("the tests' reports are over the limit of 256 MiB; let verify run fewer tests")
	}
	for piece := range bytes.Lines(p) {
		r.unfinished = append(r.unfinished, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			continue
		}
		var event wire.TestEvent
		if err := json.Unmarshal(r.unfinished, &event); err != nil {
			return 0, err
		}
		r.add(event)
		r.unfinished = r.unfinished[:0]
	}
	return len(p), nil
}

func (r *eventReader) add(event wire.TestEvent) {
	v := r.into
	switch {
	case event.Test != nil:
		r.addTest(*event.Test)
	case event.Exit != 0:
		r.runnerExit = cmp.Or(r.runnerExit, event.Exit)
	case event.Opened != "":
		v.Opened = append(v.Opened, event.Opened)
	case event.Inspected != "":
		v.Inspected = append(v.Inspected, event.Inspected)
	case event.Written != "":
		v.Written = append(v.Written, event.Written)
	case event.Problem != "":
		v.Problems = append(v.Problems, text.Line(r.mask(event.Problem), 300))
	}
}

func (r *eventReader) addTest(test wire.TestResult) {
	for _, name := range []*string{&test.Suite, &test.Name, &test.File, &test.Key} {
		*name = r.mask(*name)
	}
	output := test.Output
	test.Output = ""
	if test.Status == wire.TestFailed {
		r.failures++
	}
	if test.Status == wire.TestFailed && r.failures <= maxOutputs {
		test.Output = testoutput.OfOneTest(r.mask(output), outputBytes)
	}
	r.sawTestRun = r.sawTestRun || test.Name != "" && test.Status != wire.TestSkipped
	r.into.Tests = append(r.into.Tests, test)
}

// conclude gives the run the exit code that it would have had, if its runners had ended as they meant to.
// Maven is told to pass over failed tests before it is known whether their reports can be found, so its words count too.
func (r *eventReader) conclude(sawJVMFailure bool) {
	v := r.into
	v.Tests = withoutRepeats(v.Tests)
	numberNamesakes(v.Tests)
	hasFailure := func(runner string) bool {
		return slices.ContainsFunc(v.Tests, func(t wire.TestResult) bool {
			return t.Runner == runner && t.Status == wire.TestFailed
		})
	}
	if sawJVMFailure && !hasFailure(wire.JVMRunner) || r.runnerExit != 0 && r.failures == 0 {
		v.Code = cmp.Or(v.Code, r.runnerExit, 1)
	}
	// A runner that only writes JUnit files ends with its own code.
	v.FailedOtherwise = v.Code != 0 && (!hasFailure(wire.JUnitRunner) || v.TimedOut) || len(v.Problems) > 0
	v.Code = cmp.Or(v.Code, r.runnerExit)
}

// numberNamesakes tells tests of one name apart, so that a red one hides no other. The other runners' names are unique.
func numberNamesakes(tests []wire.TestResult) {
	seen := map[[3]string]int{}
	for i, test := range tests {
		if test.Name == "" || !slices.Contains([]string{wire.NodeRunner, wire.JVMRunner, wire.JUnitRunner}, test.Runner) {
			continue
		}
		fullName := [3]string{test.Runner, test.Suite, test.Name}
		seen[fullName]++
		if seen[fullName] > 1 {
			tests[i].Name += fmt.Sprintf("[%d]", seen[fullName])
		}
	}
}

// withoutRepeats drops each suite of a JUnit file whose results a runner has all reported directly too.
func withoutRepeats(tests []wire.TestResult) []wire.TestResult {
	direct := map[string]bool{}
	for _, test := range tests {
		if test.Runner == wire.JUnitRunner {
			continue
		}
		// These are the ways in which their JUnit reporters name a test.
		lastPart := test.Name[strings.LastIndexAny(test.Name, ":>")+1:]
		for _, name := range []string{test.Name, strings.ReplaceAll(test.Name, " > ", " "), lastPart} {
			direct[string(test.Status)+strings.TrimSpace(name)] = true
		}
	}
	isOwn := map[string]bool{}
	for _, test := range tests {
		if test.Runner == wire.JUnitRunner && !direct[string(test.Status)+strings.TrimSpace(test.Name)] {
			isOwn[test.Suite] = true
		}
	}
	return slices.DeleteFunc(tests, func(test wire.TestResult) bool {
		return test.Runner == wire.JUnitRunner && !isOwn[test.Suite]
	})
}
