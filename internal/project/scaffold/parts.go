package scaffold

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const (
	// maxDepth is how far below the top a part may lie.
	maxDepth = 3
	maxParts = 12
	// maxLeftOut bounds the notes on parts that a policy leaves out.
	maxLeftOut = 8
)

var (
	// dataDirs hold what is not the project's own code. A project in one is no part of it.
	dataDirs = []string{
		"testdata", "fixtures", "__fixtures__", "example", "examples", "sample", "samples", "demo", "demos",
		"template", "templates", "playground", "vendor", "third_party", "thirdparty", "external",
		"deps", "build", "dist", "target",
	}
	// helperDirs hold code that the project's own tests are not about.
	helperDirs = []string{
		"test", "tests", "__tests__", "testing", "e2e", "integration", "fuzz", "doc", "docs", "website", "site",
		"bench", "benches", "benchmark", "benchmarks", "scripts", "tools", "hack", "ci",
	}
)

func isDataDir(name string) bool {
	isHidden := name != "." && strings.HasPrefix(name, ".")
	return isHidden || strings.HasPrefix(name, "_") || slices.Contains(dataDirs, strings.ToLower(name))
}

func isSideDir(name string) bool {
	return isDataDir(name) || slices.Contains(helperDirs, strings.ToLower(name))
}

// A survey is the parts that the recipes have found in a project.
type survey struct {
	// tested have tests that the policy runs, and idle are the others that lie where a part may.
	tested, idle []part
	notes        []string
}

// findParts returns the parts that have tests, and those that these need built.
// If none has tests, it returns the first, so that a delegate has its toolchain.
func findParts(top folder) (parts []part, notes []string) {
	var s survey
	for _, f := range top.candidates() {
		s.look(f)
	}
	if scripts, found := (pythonRecipe{}).planScripts(top); found && len(s.tested)+len(s.idle) == 0 {
		s.tested = []part{scripts}
	}
	if len(s.tested) == 0 {
		known := append(s.idle, part{})[0]
		if last, found := fallBack(top, known); found {
			s.tested = []part{last}
		} else {
			return s.idle[:min(len(s.idle), 1)], s.notes
		}
	}
	if len(s.tested) > maxParts {
		s.notes = append(s.notes, fmt.Sprintf("The project has %d parts, and the policy covers the first %d. "+
			"Run `paddock init` in the directory of another, such as %s.", len(s.tested), maxParts, s.tested[maxParts].dir))
	}
	parts = s.tested[:min(len(s.tested), maxParts)]
	for i := range parts {
		parts[i].followWorkflow(top)
	}
	return append(parts, s.neededBy(parts)...), s.notes
}

func (s *survey) look(f folder) {
	for _, r := range recipes {
		found, isOne := r.plan(f)
		found.dir = f.dir
		isInLeftOut := func(other part) bool { return other.obstacle != "" && slices.Contains(other.members, f.dir) }
		if !isOne || slices.ContainsFunc(s.tested, found.belongsTo) || slices.ContainsFunc(s.idle, isInLeftOut) {
			continue
		}
		misplaced := whyNoPlace(f.dir)
		switch {
		case misplaced != "" && found.hasTests:
			s.leaveOut(found, misplaced+". To test it, add it to verify, or run `paddock init` there")
		case misplaced != "":
		case found.hasTests && found.obstacle == "":
			s.tested = append(s.tested, found)
		default:
			if found.hasTests {
				s.leaveOut(found, found.obstacle)
			}
			s.idle = append(s.idle, found)
		}
	}
}

// whyNoPlace says why a part in a directory is not taken, or returns "".
func whyNoPlace(dir string) string {
	names := strings.Split(dir, "/")
	if at := slices.IndexFunc(names, isSideDir); at >= 0 {
		return "a directory called " + names[at] + " seldom has the project's own code"
	}
	if len(names) > maxDepth {
		return fmt.Sprintf("it lies more than %d directories deep", maxDepth)
	}
	return ""
}

func (s *survey) leaveOut(p part, why string) {
	note := fmt.Sprintf("verify leaves out the tests of %s, since %s.", text.Line(p.describe(), 200), why)
	if len(s.notes) == maxLeftOut {
		note = "verify leaves out the tests of further parts, too."
	}
	if len(s.notes) <= maxLeftOut {
		s.notes = append(s.notes, note)
	}
}

// neededBy returns the idle Node packages whose scripts the parts run before their tests. Those are installed, and not tested.
func (s *survey) neededBy(parts []part) (needed []part) {
	for _, idle := range s.idle {
		isNeeded := func(p part) bool {
			return slices.ContainsFunc(p.preparations, func(step preparation) bool { return step.needsNodeIn(idle.dir) })
		}
		if idle.language() == "node" && slices.ContainsFunc(parts, isNeeded) && !slices.ContainsFunc(needed, idle.belongsTo) {
			idle.test = ""
			idle.name += " (only to build it)"
			needed = append(needed, idle)
		}
	}
	return needed
}

// belongsTo reports whether another part's tests include this one's.
func (p part) belongsTo(other part) bool {
	if p.language() != other.language() {
		return false
	}
	return p.dir == other.dir || !other.shallow && (other.dir == "." || strings.HasPrefix(p.dir, other.dir+"/"))
}

// followWorkflow adds what the project's CI does before it runs the part's tests.
func (p *part) followWorkflow(top folder) {
	if p.run == nil {
		p.run = top.sub(p.dir).testRun(p.language())
	}
	if p.run == nil {
		return
	}
	p.run.isTaken = true
	// The recipe of a compiled language builds in its own way, and its own place.
	if p.language() != "c" {
		p.addPreparations(p.run.preparations())
	}
	p.packages = append(p.packages, p.run.systemPackages(p.preparations)...)
	p.tools = append(p.tools, p.run.installTools(p.preparations)...)
}

// addPreparations lets a build of the workflow's take the place of one that the recipe has guessed.
func (p *part) addPreparations(steps []preparation) {
	isBuild := func(step preparation) bool { return strings.Contains(step.command, "build") }
	if slices.ContainsFunc(steps, isBuild) {
		p.preparations = nil
	}
	p.preparations = append(p.preparations, steps...)
}

// candidates lists the folders in which a project may lie, from the top down.
func (f folder) candidates() []folder {
	var dirs []string
	for _, file := range f.files {
		dir := path.Dir(file)
		if dir != "." && manifestName().MatchString(path.Base(file)) && !slices.ContainsFunc(strings.Split(dir, "/"), isDataDir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	slices.SortStableFunc(dirs, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	all := []folder{f}
	for _, dir := range dirs[:min(len(dirs), maxCandidates)] {
		all = append(all, f.sub(dir))
	}
	return all
}

// maxCandidates keeps a repository of thousands of packages from taking minutes.
const maxCandidates = 300

// manifestName matches the files by which any recipe knows a project.
var manifestName = text.Pattern(`^(package\.json|pyproject\.toml|setup\.py|.*requirements.*\.txt|base\.txt|go\.(mod|work)|` +
	`Cargo\.toml|pom\.xml|(build|settings)\.gradle(\.kts)?|Gemfile|composer\.json|.*\.(slnx?|[cf]sproj|vbproj)|` +
	`CMakeLists\.txt|configure\.ac|(GNUm|[Mm])akefile|manage\.py)$`)
