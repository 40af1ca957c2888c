package scaffold

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
	"github.com/paddock/paddock/internal/text"
)

var (
	// preparing matches a command that makes what tests need: a database's schema, generated code, assets or a file.
	preparing = text.Pattern(`(?i)migrat|\bdb[:_-]|[:_ -]db\b|seed|prestart|alembic|generate|codegen|build|compile|assets|` +
		`collectstatic|^(touch|mkdir|cp|createdb|psql|mysql) `)
	// notPreparing matches one that has such a word for another reason, or needs the network.
	notPreparing = text.Pattern(`(?i)lint|fmt|format|check|docker|deploy|publish|release|\bdocs?\b|storybook|noEmit|install|` +
		`coverage|report|-m build|setup\.py|makemigrations|^go [^g]|^go get|` +
		`^(\./)?(sudo|cargo|mvnw?|gradlew?|dotnet|cmake|ninja|meson|git|curl|wget|echo|rm|ls|cat|pip3?|uv|poetry|gem|uses) `)
	// compiles matches a build that the test command does by itself, and fetches one that would need the network.
	compiles = text.Pattern(`\b(go|cargo) build\b`)
	fetches  = text.Pattern(`\b(docker|curl|wget|go install)\b`)
	// inEnvironment matches what starts a command in the project's environment, in which a sandbox's shell is already.
	inEnvironment = text.Pattern(`^(uv|poetry|pdm|pipenv|hatch) run (--[\w-]+(=\S+)? )*`)
)

// withoutRunner returns a step's words from its own program on.
func withoutRunner(step ci.Step) []string {
	prefix := inEnvironment().FindString(step.Line())
	return step.Words[min(len(strings.Fields(prefix)), len(step.Words)):]
}

func isPreparation(step ci.Step) bool {
	words := withoutRunner(step)
	line := strings.Join(words, " ")
	leavesProject := func(word string) bool { return path.IsAbs(word) || strings.HasPrefix(word, "~") }
	return preparing().MatchString(line) && !notPreparing().MatchString(line) &&
		ci.IsKnown(line+step.Dir) && !step.Conditional && !slices.ContainsFunc(words, leavesProject)
}

// A preparation is a command that runs before a part's tests.
type preparation struct {
	// dir starts at the top of the project.
	dir, command string
	// reach is the command, with all that it calls.
	reach string
}

// preparations returns the steps before the tests that make something which those need.
func (r *testRun) preparations() (found []preparation) {
	for at, step := range r.job.Steps[:r.at] {
		isTest := func(other *testRun) bool {
			return other.job.File == r.job.File && other.job.Name == r.job.Name && other.at == at
		}
		if !isPreparation(step) || slices.ContainsFunc(r.top.testRuns, isTest) || !filepath.IsLocal(step.Dir) {
			continue
		}
		words := withoutRunner(step)
		// Unlike a new checkout, the user's tree may have the directory.
		if words[0] == "mkdir" && !slices.Contains(words, "-p") {
			words = slices.Concat([]string{"mkdir", "-p"}, words[1:])
		}
		reach := r.top.sub(step.Dir).reach(strings.Join(words, " "))
		if !compiles().MatchString(reach) && !fetches().MatchString(reach) {
			found = append(found, preparation{dir: step.Dir, command: shellLine(words), reach: reach})
		}
	}
	return found
}

// from returns the command as it is run from a directory of the project.
func (p preparation) from(dir string) string {
	if p.dir == dir {
		return p.command
	}
	return "(" + enter(dir, p.dir) + p.command + ")"
}

var nodeTool = text.Pattern(`\b(npm|npx|pnpm|yarn|bunx?)\b`)

// needsNodeIn reports whether the command runs the scripts of the Node package in a directory.
func (p preparation) needsNodeIn(dir string) bool {
	entered := every(`(?:\bcd|--prefix|--cwd|--dir|-C)[ =]["']?([\w./-]+)`, p.reach)
	isThere := func(named string) bool { return path.Join(p.dir, named) == dir }
	return nodeTool().MatchString(p.reach) && (slices.ContainsFunc(entered, isThere) || len(entered) == 0 && p.dir == dir)
}

// clients has the Debian package of each database's own command.
var clients = map[string]string{"psql": "postgresql-client", "createdb": "postgresql-client", "mysql": "default-mysql-client"}

// systemPackages returns those that the job installs with apt, and the clients that some of its commands need.
func (r *testRun) systemPackages(steps []preparation) (names []string) {
	for _, step := range r.job.Steps[:r.at] {
		listed := first(`^(?:sudo (?:-\S+ |\w+=\S+ )*)?apt(?:-get)? (?:-\S+ )*install (.*)`, step.Line())
		for _, word := range strings.Fields(listed) {
			// A version would be Ubuntu's.
			if name := first(`^([a-z0-9][a-z0-9.+-]+)(=.*)?$`, word); name != "" {
				names = append(names, name)
			}
		}
	}
	for _, step := range steps {
		for _, program := range every(`(?m)(?:^|\s)(psql|createdb|mysql)\s`, step.reach) {
			names = append(names, clients[program])
		}
	}
	return unique(names)
}

// installTools returns the job's commands that install a Go program which one of the steps needs.
func (r *testRun) installTools(steps []preparation) (commands []string) {
	for _, step := range r.job.Steps[:r.at] {
		for _, module := range every(`\bgo install (?:-tags[ =]\S+ )?([\w./-]+@[\w.-]+)`, r.reachOf(step)) {
			program := first(`([\w-]+)(?:/v\d+)?@`, module)
			if slices.ContainsFunc(steps, func(p preparation) bool { return strings.Contains(p.reach, program) }) {
				commands = append(commands, "GOBIN=/usr/local/bin go install "+module)
			}
		}
	}
	return commands
}

// aptInstall returns a command that installs those of the packages that Debian has. A workflow names Ubuntu's.
func aptInstall(names []string) string {
	return "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends " +
		"$(apt-cache pkgnames | grep -xF" + each("-e ", names) + ")"
}
