package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
	"github.com/paddock/paddock/internal/text"
)

// A testRun is a step of the project's CI that runs tests.
type testRun struct {
	job ci.Job
	// at is the step's place in the job.
	at int
	// reach is its command, with all that this calls.
	reach string
	// top is the project, in which its job's other steps can be followed.
	top folder
	// isTaken is set once a part follows it.
	isTaken bool
}

func (r *testRun) step() ci.Step { return r.job.Steps[r.at] }

// reachOf returns a command of the same job, with all that it calls.
func (r *testRun) reachOf(step ci.Step) string { return r.top.sub(step.Dir).reach(step.Line()) }

// source names where it is written, for the user.
func (r *testRun) source() string {
	return fmt.Sprintf("the job %s of %s", text.Line(r.job.Name, 80), r.job.File)
}

// runners match the commands that run each language's tests.
var runners = map[string]string{
	"go": `\b(go test|gotestsum|ginkgo)\b`,
	"python": `\b(pytest|py\.test|unittest|manage\.py test|django test|tox|nox|` +
		`(poe|hatch|hatch run|pdm|pdm run) test|runtests\.py)\b`,
	"node":   `\b((npm|pnpm|yarn|bun)\b.* (test|t|coverage)(:[\w:-]+)?(\s|$)|jest|vitest|mocha|ava|tap|node .*--test)\b`,
	"rust":   `\bcargo (\+\S+ )?(test|nextest|llvm-cov|tarpaulin)\b`,
	"java":   `\b(mvnw? .*\b(test|verify|install|package)|gradlew? .*\b(test|build|check))\b`,
	"ruby":   `\b(rspec|rake(\s*$| (test|spec|unit))|rails (\S+ )*(test|spec))`,
	"php":    `\b(phpunit|pest|paratest|artisan test|composer (run(-script)? )?test)\b`,
	"dotnet": `\bdotnet test\b`,
	"c":      `\bctest\b|\bmake( -\S+)* (test|tests|check)(\s|$)`,
}

var (
	// installing matches a line that only fetches or looks for a test runner.
	installing = text.Pattern(`(?m)^.*\b((pip3?|pipx|go|gem|cargo|tool|apt|apt-get|npm|pnpm|yarn|playwright) ` +
		`(\S+ )?(install|add|i)\b|command -v|echo ).*$`)
	// anyTests matches a command or a title that has the word.
	anyTests = text.Pattern(`(?i)(^|[\s/:_-])(tests?|specs?|unittests?)\b`)
	linting  = text.Pattern(`lint|check|fmt|format`)
	// sideSuite matches the names of suites that need more than a project's own tests do.
	sideSuite = text.Pattern(`(?i)integration|e2e|end.to.end|acceptance|browser|playwright|cypress|selenium|smoke|` +
		`fuzz|bench|nightly|canary|release|deploy|publish|docker|miri|wasm|msrv|min.?version|legacy`)
)

func (r *testRun) runs(language string) bool {
	return first("(?m)("+cmp.Or(runners[language], `^\b$`)+")", r.reach) != ""
}

func (r *testRun) isSideSuite() bool {
	step := r.step()
	return sideSuite().MatchString(strings.Join([]string{path.Base(r.job.File), r.job.Name, step.Title, step.Line()}, " "))
}

// readWorkflows finds the steps that run tests, the project's main ones first.
func (f folder) readWorkflows() (runs []*testRun) {
	for _, job := range f.jobs() {
		for at, step := range job.Steps {
			isNoRun := slices.Contains([]string{"uses", "cat", "ls", "tail", "grep"}, step.Words[0])
			if isNoRun || !ci.IsKnown(step.Dir+step.Words[0]) {
				continue
			}
			run := &testRun{job: job, at: at, top: f}
			run.reach = installing().ReplaceAllString(run.reachOf(step), "")
			isTest := anyTests().MatchString(step.Title) && anyTests().MatchString(run.reach) && !isPreparation(step) &&
				!linting().MatchString(step.Line())
			for language := range runners {
				isTest = isTest || run.runs(language)
			}
			if isTest {
				runs = append(runs, run)
			}
		}
	}
	slices.SortStableFunc(runs, func(a, b *testRun) int { return a.rank() - b.rank() })
	return runs
}

// rank is lowest for the run that is most likely the project's main one.
func (r *testRun) rank() (rank int) {
	if r.isSideSuite() {
		rank += 4
	}
	if r.job.Image != "" {
		rank += 2
	}
	if first(`(?i)(test|\bci\b)`, path.Base(r.job.File)+" "+r.job.Name) == "" {
		rank++
	}
	if strings.Contains(r.job.File, "cover") {
		rank++
	}
	return rank
}

func (f folder) jobs() (all []ci.Job) {
	for _, file := range f.glob("{.github/workflows/*,.gitlab-ci}.{yml,yaml}") {
		var jobs []ci.Job
		var err error
		if strings.HasPrefix(file, ".github/") {
			jobs, err = ci.GitHub(file, f.read)
		} else {
			jobs, err = ci.GitLab(file, f.read(file))
		}
		if err != nil {
			f.unread[file] = err
		}
		all = append(all, jobs...)
	}
	return all
}

// testRun returns the step of the project's CI that runs a language's tests in this folder, or nil.
func (f folder) testRun(language string) *testRun {
	for _, fits := range []func(run *testRun) bool{
		func(run *testRun) bool { return run.step().Dir == f.dir },
		func(run *testRun) bool { return f.dir == "." || strings.HasPrefix(run.step().Dir, f.dir+"/") },
		func(run *testRun) bool { return run.step().Dir == "." && strings.Contains(run.reach, f.dir) },
	} {
		for _, run := range f.testRuns {
			if run.runs(language) && fits(run) && !run.isSideSuite() {
				return run
			}
		}
	}
	// Where there is no other, such a suite is the project's own.
	for _, run := range f.testRuns {
		if run.runs(language) && run.step().Dir == f.dir {
			return run
		}
	}
	return nil
}

// testedVersions returns those of a language that the project's CI sets up, for this folder's tests or else in any job.
func (f folder) testedVersions(language string) []string {
	runs := f.testRuns
	if own := f.testRun(language); own != nil {
		runs = []*testRun{own}
	}
	for _, run := range runs {
		if versions := run.job.Versions[language]; versions != nil {
			return versions
		}
	}
	return nil
}

// reachOrNothing is for nil too.
func (r *testRun) reachOrNothing() string { return cmp.Or(r, &testRun{}).reach }

// options returns each match of a pattern's group in the line with which the project's CI starts a test runner.
// The runner is a pattern too. A match must be plain words, since it goes into a command.
func (r *testRun) options(runner, pattern string) (words string) {
	for _, option := range unique(every(pattern, first(`(?m)\b(?:`+runner+`)\b(.*)`, r.reachOrNothing()))) {
		if first(`^([\w=,./: -]+)$`, option) != "" && ci.IsKnown(option) {
			words += " " + option
		}
	}
	return words
}

// maxSuitesNamed bounds the notes on the suites that a policy leaves out.
const maxSuitesNamed = 5

// suitesLeftOut names the tests of the project's CI that none of the parts runs.
func (f folder) suitesLeftOut(parts []part) (notes []string) {
	for _, run := range f.testRuns {
		isCovered := slices.ContainsFunc(parts, func(p part) bool { return p.test != "" && run.runs(p.language()) })
		why := "it is a further suite, beside the project's own tests"
		switch {
		case run.isTaken, isCovered && !run.isSideSuite():
			continue
		case !run.isSideSuite():
			why = "the command of no recipe is known to run those tests"
		case first(`(?i)(integration|e2e|end.to.end|acceptance|browser|playwright|cypress|smoke)`,
			run.job.File+run.job.Name+run.step().Title+run.step().Line()) == "":
			continue // it runs the same tests in another way
		}
		line := text.Line(strings.ReplaceAll(run.step().Line(), ci.Unknown, "..."), 100)
		note := fmt.Sprintf("verify leaves out `%s`, of %s, since %s.", line, run.source(), why)
		isSame := func(other string) bool { return strings.Contains(other, "`"+line+"`") }
		if len(notes) < maxSuitesNamed && !slices.ContainsFunc(notes, isSame) {
			notes = append(notes, note)
		}
	}
	return notes
}
