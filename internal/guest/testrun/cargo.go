//go:build linux

package testrun

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

func isCargoTest(args []string) bool {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") })
	isOtherJob := func(arg string) bool { return slices.Contains([]string{"--no-run", "--list", "--help", "-h"}, arg) }
	return i >= 0 && (args[i] == "test" || args[i] == "t") && !slices.ContainsFunc(args, isOtherJob)
}

// cargoTest reads Cargo's prose, since its JSON is for nightly Rust only.
func (w *wrapper) cargoTest(given []string) (int, error) {
	// Quiet, it would print a dot for each test.
	isDropped := func(arg string) bool { return arg == "-q" || arg == "--quiet" || arg == "--no-fail-fast" }
	args := slices.DeleteFunc(slices.Clone(given), isDropped)
	if !slices.Contains(args, "--") {
		args = append(args, "--")
	}
	args = slices.Insert(args, slices.Index(args, "--"), "--no-fail-fast")
	for _, key := range w.Only.Keys {
		if !strings.HasPrefix(key, "-") && !slices.Contains(args, "--exact") {
			args = append(args, key)
		}
	}
	command := w.command(args)
	command.Env = append(os.Environ(), "CARGO_TERM_COLOR=never", "CARGO_TERM_QUIET=false")
	output := &cargoOutput{add: w.add}
	defer output.endProgram()
	return stream(command, true, func(line string) {
		fmt.Print(line)
		output.read(strings.TrimRight(line, "\r\n"))
	})
}

var (
	// cargoProgram starts the output of one test program.
	cargoProgram = text.Pattern("^ +(?:Running .*/([^/ ]+)-[0-9a-f]{16}[)` ]|Running .*/([^/ ]+)-[0-9a-f]{16}$|Doc-tests (\\S+))")
	cargoTest    = text.Pattern(`(?:^|\b)test (\S+(?: - .*?)?) \.\.\. (ignored|FAILED)?`)
	cargoDetails = text.Pattern(`^---- (.*) stdout ----$`)
	// cargoExtras are no part of a test's name. The line of a documentation test moves with every edit above it.
	cargoExtras = text.Pattern(` ?\(line \d+\)| - (should panic|compile fail|compile)$`)
)

// cargoOutput gathers the results of one test program at a time.
type cargoOutput struct {
	add     func(wire.TestResult)
	suite   string
	results []wire.TestResult
	outputs map[string]string
	// detailsOf is the test whose output the current lines are.
	detailsOf string
	// started and finished say how far the program has come, and failed that Cargo has said so.
	started, finished, failed bool
}

func (o *cargoOutput) read(line string) {
	if program := cargoProgram().FindStringSubmatch(line); program != nil {
		o.endProgram()
		*o = cargoOutput{add: o.add, suite: strings.Join(program[1:], ""), outputs: map[string]string{}}
		return
	}
	details := cargoDetails().FindStringSubmatch(line)
	switch {
	case o.suite == "":
	case details != nil:
		o.detailsOf = cargoName(details[1])
	case line == "failures:", line == "successes:":
		o.detailsOf = ""
	case o.detailsOf != "":
		o.outputs[o.detailsOf] += line + "\n"
	case strings.HasPrefix(line, "running ") && !o.started:
		o.started = true
	case strings.HasPrefix(line, "test result: "):
		o.finished = true
	case strings.HasPrefix(line, "error: test failed"), strings.HasPrefix(line, "error: doctest failed"):
		o.failed = true
	case o.started:
		o.readResult(line)
	}
}

func cargoName(printed string) string {
	return strings.TrimSpace(cargoExtras().ReplaceAllString(printed, ""))
}

func (o *cargoOutput) readResult(line string) {
	found := cargoTest().FindStringSubmatch(line)
	if found == nil {
		// With --nocapture a test's output may stand between its name and its result. The list at the end names it again.
		i := slices.IndexFunc(o.results, func(result wire.TestResult) bool { return line == "    "+result.Name })
		if i >= 0 {
			o.results[i].Status = wire.TestFailed
		}
		return
	}
	result := wire.TestResult{Runner: wire.CargoRunner, Suite: o.suite, Name: cargoName(found[1]), Status: wire.TestPassed}
	result.Key = result.Name[strings.LastIndexAny(result.Name, ": ")+1:]
	switch found[2] {
	case "ignored":
		result.Status = wire.TestSkipped
	case "FAILED":
		result.Status = wire.TestFailed
	}
	o.results = append(o.results, result)
}

func (o *cargoOutput) endProgram() {
	hasFailedTest := false
	for _, result := range o.results {
		result.Output = o.outputs[result.Name]
		hasFailedTest = hasFailedTest || result.Status == wire.TestFailed
		o.add(result)
	}
	if o.started && !o.finished || o.failed && !hasFailedTest {
		o.add(wire.TestResult{Runner: wire.CargoRunner, Suite: o.suite, Status: wire.TestFailed})
	}
}
