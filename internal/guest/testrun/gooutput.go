//go:build linux

package testrun

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A goEvent is one line of go test -json.
type goEvent struct {
	Action, Package, Test, Output string
	// ImportPath names the build that a "build-output" is of, and FailedBuild the one for which a package has failed.
	ImportPath, FailedBuild string
}

// A goTestState is a test that has not ended, or with no name a package.
type goTestState struct {
	output         strings.Builder
	hasFailedChild bool
}

// A goPackageState is a package whose tests are under way.
type goPackageState struct {
	tests map[string]*goTestState
	// finished is set once its program has printed its last word, which one that crashes does not.
	finished, hasFailedTest bool
}

// goOutput reports the results in the output of go test -json, and prints what the user's own flags would have.
type goOutput struct {
	*wrapper
	// dirs has the directory of each package.
	dirs         map[string]string
	raw, verbose bool
	out          io.Writer

	packages map[string]*goPackageState
	builds   map[string]string
}

// oldBuildFailure is how Go says that before version 1.24.
var oldBuildFailure = text.Pattern(`^FAIL\t(\S+) \[(build|setup) failed\]`)

func (o *goOutput) read(line string) {
	if o.packages == nil {
		o.packages = map[string]*goPackageState{}
		o.builds = map[string]string{}
	}
	var event goEvent
	isEvent := json.Unmarshal([]byte(line), &event) == nil && event.Action != ""
	if o.raw || !isEvent {
		fmt.Fprint(o.out, line)
	}
	if failure := oldBuildFailure().FindStringSubmatch(line); failure != nil {
		o.add(o.result(failure[1], "", wire.TestFailed, ""))
	}
	switch {
	case !isEvent:
	case event.Action == "build-output":
		o.builds[event.ImportPath] += event.Output
		o.print(event.Output)
	case event.Action == "output":
		o.noteOutput(event)
	case event.Action == "run":
		o.test(event.Package, event.Test)
	case !slices.Contains([]string{"pass", "fail", "skip"}, event.Action):
	case event.Test != "":
		o.endTest(event)
	default:
		o.endPackage(event)
	}
}

func (o *goOutput) print(output string) {
	if !o.raw {
		fmt.Fprint(o.out, output)
	}
}

func (o *goOutput) test(pkg, name string) *goTestState {
	if o.packages[pkg] == nil {
		o.packages[pkg] = &goPackageState{tests: map[string]*goTestState{}}
	}
	tests := o.packages[pkg].tests
	if tests[name] == nil {
		tests[name] = &goTestState{}
	}
	return tests[name]
}

// maxGoOutput bounds what is kept of one test's output.
const maxGoOutput = 1 << 20

func (o *goOutput) noteOutput(event goEvent) {
	state := o.test(event.Package, event.Test)
	if event.Test == "" && (event.Output == "PASS\n" || event.Output == "FAIL\n") {
		o.packages[event.Package].finished = true
	}
	if o.verbose || event.Test == "" && event.Output != "PASS\n" {
		o.print(event.Output)
	}
	if !strings.HasPrefix(event.Output, "=== ") && state.output.Len() < maxGoOutput {
		state.output.WriteString(event.Output)
	}
}

func (o *goOutput) endTest(event goEvent) {
	state := o.test(event.Package, event.Test)
	pkg := o.packages[event.Package]
	delete(pkg.tests, event.Test)
	status := wire.TestPassed
	if event.Action == "skip" {
		status = wire.TestSkipped
	}
	if event.Action == "fail" {
		pkg.hasFailedTest = true
		for name, parent := range pkg.tests {
			parent.hasFailedChild = parent.hasFailedChild || name != "" && strings.HasPrefix(event.Test, name+"/")
		}
		if !o.verbose {
			o.print(state.output.String())
		}
		// A test fails with its subtests. Only those are named, so that one of them can be a known failure.
		if !state.hasFailedChild {
			status = wire.TestFailed
		}
		// A panic is printed under the outermost test.
		if state.hasFailedChild && strings.Contains(state.output.String(), "\npanic: ") {
			o.test(event.Package, "").output.WriteString(state.output.String())
		}
	}
	o.add(o.result(event.Package, event.Test, status, state.output.String()))
}

// endPackage also ends the tests that were running when its program crashed.
func (o *goOutput) endPackage(event goEvent) {
	own := o.test(event.Package, "")
	pkg := o.packages[event.Package]
	defer delete(o.packages, event.Package)
	// A package without tests passes by compiling.
	if event.Action == "skip" {
		o.add(o.result(event.Package, "", wire.TestPassed, ""))
	}
	if event.Action != "fail" {
		return
	}
	// In reverse order a subtest comes before its parent.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(pkg.tests))) {
		if name != "" {
			o.endTest(goEvent{Action: "fail", Package: event.Package, Test: name})
		}
	}
	if !pkg.finished || !pkg.hasFailedTest {
		o.add(o.result(event.Package, "", wire.TestFailed, o.builds[event.FailedBuild]+own.output.String()))
	}
}

func (o *goOutput) result(pkg, name string, status wire.TestStatus, output string) wire.TestResult {
	key, _, _ := strings.Cut(name, "/")
	return wire.TestResult{
		Runner: wire.GoRunner,
		Suite:  pkg,
		Name:   name,
		File:   o.dirs[pkg],
		Key:    key,
		Status: status,
		Output: output,
	}
}
