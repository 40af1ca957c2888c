package scaffold

import (
	"cmp"
	"strings"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
)

// fallBack is for a project in which no recipe has found tests. It takes the Makefile's target for them,
// or else the command of the project's CI. Known is a part with the project's toolchain, or is empty.
func fallBack(top folder, known part) (_ part, found bool) {
	p := known
	var run *testRun
	for _, candidate := range top.testRuns {
		step := candidate.step()
		if run == nil && ci.IsKnown(step.Line()) && !candidate.isSideSuite() && !fetches().MatchString(step.Line()) {
			run = candidate
		}
	}
	target := testTarget(top)
	// A target that only runs the recipe's own runner would find no more than that.
	if len(known.images) > 0 && first("(?m)("+runners[known.language()]+")", top.reach("make "+target)) != "" {
		target = ""
	}
	switch {
	case target != "":
		p.testDir = "."
		p.test = "make " + target
	case run != nil && (len(known.images) == 0 || !run.runs(known.language())):
		p.testDir = run.step().Dir
		p.test = shellLine(withoutRunner(run.step()))
	default:
		return known, false
	}
	p.hasTests = true
	p.run = run
	p.reports = nil
	if len(known.images) == 0 {
		p.dir = "."
		p.name = "a project of no known kind"
		p.images = []toolchain{{language: "other", image: compilers, need: anyDebian}}
		p.notes = []string{"No recipe knows this project. " +
			"If its tests need a toolchain or packages, name an image that has them."}
	}
	if len(known.images) == 0 && run != nil && ci.IsKnown(run.job.Image) {
		p.images[0].image = cmp.Or(run.job.Image, compilers)
	}
	p.name += ", tested with `" + strings.Fields(p.test)[0] + "`"
	return p, true
}
