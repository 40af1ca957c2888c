package verdict

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/verdict/results"
	"github.com/paddock/paddock/internal/workcopy"
)

// State is how a project's tests stand, with no change.
type State struct {
	box.Verification
	// Reported is false if no test runner gave a report.
	Reported bool
	// Passed counts the tests that pass.
	Passed int
	// Failing has the full names of those that fail and count, and Known of those that the policy's known_failures has.
	Failing, Known []string
	// UnusedKnown holds the entries of known_failures that name no test.
	UnusedKnown []string
}

// Examine runs a command on the project as it is. It gives each line of the output to live as it comes.
func Examine(ctx context.Context, project workcopy.Checker, line string, live func(line string)) (State, error) {
	return examine(ctx, project, workcopy.Check{Command: line, Live: live})
}

// ExamineWith is Examine with some files laid over the project.
func ExamineWith(ctx context.Context, project workcopy.Checker, line string, files []patch.File) (State, error) {
	return examine(ctx, project, workcopy.Check{Command: line, Variation: changes.Variation{With: files}})
}

func examine(ctx context.Context, project workcopy.Checker, check workcopy.Check) (State, error) {
	verification, err := project.Test(ctx, nil, check)
	table := newRun(verification).table
	state := State{Verification: verification, Reported: table.Reported()}
	known := results.NewKnown(project.Rules().KnownFailures)
	for _, test := range filter(table.Tests, isTest) {
		switch status := table.Status(test); {
		case status == results.Passed && test.Name != "":
			state.Passed++
		case status == results.Failed && known.Has(test):
			state.Known = append(state.Known, test.String())
		case status == results.Failed:
			state.Failing = append(state.Failing, test.String())
		}
	}
	for _, name := range project.Rules().KnownFailures {
		if !slices.ContainsFunc(table.Tests, results.NewKnown([]string{name}).Has) {
			state.UnusedKnown = append(state.UnusedKnown, name)
		}
	}
	return state, err
}
