package scaffold

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
	"github.com/paddock/paddock/internal/text"
)

// madeUp takes the place of a key or a password that only has to be there. It is long enough for any check of length.
const madeUp = "made-up-for-the-tests-and-no-secret-of-anyone-0123456789-abcdefgh"

var (
	// plumbing matches the variables that concern the CI system or a tool, and not the project's tests.
	plumbing = text.Pattern(`(?i)^(CI|PATH|HOME|SHELL|TERM|CC|CXX|OUT_DIR|` +
		`GO(FLAGS|PROXY|PATH|BIN|OS|ARCH|TOOLCHAIN|PRIVATE|CACHE)|` +
		`(GITHUB|GH|GITLAB|CI|RUNNER|ACTIONS|CODECOV|COVERALLS|SONAR|DOCKER|GIT|NPM|PNPM|YARN|PIP|UV|POETRY|PDM|CARGO|RUSTUP|` +
		`SCCACHE|MAVEN|GRADLE|BUNDLE|COMPOSER|NUGET|TURBO|NX|FF|LD|XDG|SSL)_.*|RUST\w*FLAGS|.*COLORS?|.*_VERSIONS?|.*PROXY|` +
		`.*_(AUTH_TOKEN|CA_BUNDLE|CA_CERTS|CACHE_DIR))$`)
	// stage matches those that say which stage an application runs in. A sample has that of a server, not of the tests.
	stage       = text.Pattern(`(?i)^((NODE|APP|RAILS|RACK|FLASK)_ENV|ENV|ENVIRONMENT|(APP_|FLASK_)?DEBUG)$`)
	keyOrSecret = text.Pattern(`(?i)(secret|password|passwd|token|key|salt)s?(_base)?$`)
	plainName   = text.Pattern(`^[A-Za-z_]\w*$`)
)

// sampleSettings returns the variables of a file such as .env.example, in the folder or else at the top, and its path.
func (f folder) sampleSettings() (settings map[string]string, file string) {
	for _, place := range []folder{f, f.top()} {
		for _, name := range place.existing(".env.test.example", ".env.example", ".env.sample", ".env.dist", ".env.template",
			"env.example", "example.env", "sample.env", ".env-example") {
			return place.readSettings(name), place.path(name)
		}
	}
	return nil, ""
}

// readSettings reads a dotenv file. It gets no variable of the user's.
func (f folder) readSettings(name string) map[string]string {
	settings, err := godotenv.Unmarshal(f.read(name))
	if err != nil {
		f.unread[f.path(name)] = errors.New("it is not a list of NAME=value")
	}
	return settings
}

// takeSettings adds the variables that a part's tests get in the project's CI, or without that the sample's.
func (p *plan) takeSettings(top folder, of part) {
	f := top.sub(of.dir)
	sample, sampleFile := f.sampleSettings()
	if of.run != nil {
		p.takeWorkflowSettings(top, of, sample)
		return
	}
	// The project reads a committed file by itself.
	if f.has(".env") || top.has(".env") || of.test == "" {
		return
	}
	taken := 0
	for name, value := range sample {
		if value == "" && keyOrSecret().MatchString(name) {
			value = madeUp
		}
		if !stage().MatchString(name) && p.setVariable(top, name, value) {
			taken++
		}
	}
	if taken > 0 {
		p.notes = append(p.notes, fmt.Sprintf("[env] has %s from %s.", text.Count(taken, "variable"), sampleFile))
	}
}

func (p *plan) takeWorkflowSettings(top folder, of part, sample map[string]string) {
	env := map[string]string{}
	for _, step := range of.run.job.Steps[:of.run.at] {
		if isPreparation(step) {
			maps.Copy(env, step.Env)
		}
	}
	maps.Copy(env, of.run.step().Env)
	// The recipe's command takes the place of a script, which may set variables for the runner.
	// A package's script is run as it is.
	if runner := runners[of.language()]; runner != "" && of.language() != "node" {
		const assignments = `(?m)^\s*@?(?:export )?((?:[A-Z_][A-Z0-9_]*=[\w.:/@-]+(?: +|$))+)`
		for _, set := range every(assignments+`(?:$|.*(?:`+runner+`))`, of.run.reach) {
			for _, assignment := range strings.Fields(set) {
				name, value, _ := strings.Cut(assignment, "=")
				env[name] = value
			}
		}
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		_, isInSample := sample[name]
		switch {
		case ci.IsKnown(value):
		case sample[name] != "":
			value = sample[name]
		// Only a key that the application asks for itself. With a made-up token, tests would try to reach a real service.
		case keyOrSecret().MatchString(name) && (isInSample || first(`(?i)(secret)`, name) != ""):
			value = madeUp
		case !plumbing().MatchString(name):
			unknown = append(unknown, name)
			continue
		}
		p.setVariable(top, name, value)
	}
	if len(unknown) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("[env] leaves out %s, of %s, since only the CI system knows the value.",
			text.Line(strings.Join(unknown, ", "), 300), of.run.source()))
	}
}

// setVariable reports whether it has added one. The recipes' own stay, and a secret is never copied.
func (p *plan) setVariable(top folder, name, value string) bool {
	_, isSet := p.Env[name]
	if isSet || value == "" || !plainName().MatchString(name) || plumbing().MatchString(name) || !ci.IsKnown(value) {
		return false
	}
	// Setup would then leave out the packages that the tests need.
	if name == "NODE_ENV" && value == "production" {
		return false
	}
	// Such a path is the CI machine's, or the server's.
	if path.IsAbs(value) && strings.Count(value, "/") > 1 && !strings.HasPrefix(value, "/tmp/") {
		return false
	}
	p.Env[name] = top.withoutSecret(value)
	return true
}

// withoutSecret returns a made-up value in place of one that is a real key.
func (f folder) withoutSecret(value string) string {
	if f.isSecret(value) {
		return madeUp
	}
	return value
}
