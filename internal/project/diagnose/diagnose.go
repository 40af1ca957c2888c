// Package diagnose reads the output of tests that fail in a sandbox, and says what the policy lacks.
package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text"
)

// A Finding is a likely cause, and what to add to the policy for it.
type Finding struct{ Cause, Remedy string }

// A Reader takes the output line by line. The zero value is ready, and its methods may be called concurrently.
type Reader struct {
	// OfBuild is set if the output is that of the image's build, which has the network.
	OfBuild bool

	mu       sync.Mutex
	findings []Finding
	lines    int
}

const (
	maxFindings = 4
	// maxLines bounds the work on a flood of output, and maxLine that on one line.
	maxLines = 200_000
	maxLine  = 1000
)

// warning matches a line after which a program goes on. Passing tests print those too, so they show no cause.
var warning = text.Pattern(`\bWARN(ING)?\b|Warning:|(?i:^\W*(npm )?warn(ing)?\b|level"?[=:] ?"?warn)`)

// Add reads a line.
func (r *Reader) Add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines++
	if r.lines > maxLines || len(r.findings) == maxFindings {
		return
	}
	line = text.Head(line, maxLine)
	for _, s := range signs {
		if !slices.ContainsFunc(s.words, func(word string) bool { return strings.Contains(line, word) }) {
			continue
		}
		if match := s.pattern().FindStringSubmatch(line); match != nil && !warning().MatchString(line) {
			explain := s.explain
			if r.OfBuild && s.explainInBuild != nil {
				explain = s.explainInBuild
			}
			if found := explain(cmp.Or(match[1:]...)); !slices.Contains(r.findings, found) {
				r.findings = append(r.findings, found)
			}
			return
		}
	}
}

// Findings returns the first few, in the order of the output.
func (r *Reader) Findings() []Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.findings)
}

// A sign is a kind of line that shows a cause. Of its pattern's groups, the one that matches is the subject.
type sign struct {
	// words spares most lines the pattern. A line must have one of them.
	words   []string
	pattern func() *regexp.Regexp
	explain func(subject string) Finding
	// explainInBuild is set if the line means something else in the output of a build.
	explainInBuild func(subject string) Finding
}

var signs = []sign{
	{
		words:   []string{"Docker", "docker.sock"},
		pattern: text.Pattern(`(valid Docker environment|connect to the Docker daemon|docker\.sock|rootless Docker not found)`),
		explain: func(string) Finding {
			return Finding{"some tests start containers, and a sandbox has no engine",
				"Leave those out of verify, or name them in known_failures. A database can be a [services] table instead."}
		},
	},
	{
		words: []string{"Executable doesn't exist", "Could not find Chrom", "Cypress binary", "chromedriver"},
		pattern: text.Pattern(`(Executable doesn't exist|Could not find Chrom|Cypress binary is missing|` +
			`chromedriver.*(?:PATH|not found))`),
		explain: func(string) Finding {
			return Finding{"some tests drive a browser, and the image has none",
				"Leave those out of verify, or add to image.setup: " + apt("chromium chromium-driver")}
		},
	},
	{
		words: []string{"not found", "No such file"},
		pattern: text.Pattern(`(?:^|: )([\w.+-]+): (?:command )?not found|exec: "([\w.+-]+)": executable file not found|` +
			`^make.*: ([\w.+-]+): No such file`),
		explain: missingProgram,
	},
	{
		words:   []string{"shared object", ".h: No such"},
		pattern: text.Pattern(`(lib[\w+-]+\.so[\d.]*): cannot open shared object|([\w/.-]+\.h): No such file`),
		explain: func(file string) Finding {
			return Finding{"the image has no " + file,
				"Add to image.setup, with the Debian package that has it: " + apt("PACKAGE")}
		},
	},
	{
		words:   []string{"No module named"},
		pattern: text.Pattern(`No module named '?([A-Za-z]\w*)`),
		explain: func(module string) Finding {
			// A package of the module's name may be a stranger's.
			return Finding{"Python finds no module " + module, "Add the package that has it to the project's test " +
				"dependencies, or to the command of image.setup that installs them: && uv pip install PACKAGE. " +
				`If it is the project's own, add its parent directory under [env]: PYTHONPATH = "src"`}
		},
	},
	{
		words: []string{"no matching files found", "Cannot find module", "Failed to resolve entry"},
		pattern: text.Pattern(`pattern (\S+): no matching files found|` +
			`Cannot find module '(\S*/(?:dist|build|lib|generated)/\S*)'|` +
			`Failed to resolve entry for package "(\S+)"`),
		explain: func(output string) Finding {
			return Finding{output + " is made by a build, which has not run",
				`Put that step at the start of verify, as in: verify = "npm run build && ..."`}
		},
	},
	{
		words: []string{"efused", "ECONNREFUSED"},
		pattern: text.Pattern(`(?:port |:|, )(5432|3306|6379|27017|5672|11211|9200)\b.*[Rr]efused|` +
			`(?:ECONNREFUSED|[Rr]efused).*?\b(5432|3306|6379|27017|5672|11211|9200)\b`),
		explain: missingService,
	},
	{
		words: []string{"::1"},
		pattern: text.Pattern(`(listen.*(?:EADDRNOTAVAIL|cannot assign requested address)|` +
			`attempting to bind on address \('::1')`),
		explain: func(string) Finding {
			return Finding{"a test listens on ::1, and this engine gives a sandbox no IPv6", "Name that test in known_failures."}
		},
	},
	{
		words:   []string{"no such table", "does not exist", "doesn't exist"},
		pattern: text.Pattern(`no such table: ([\w.]+)|relation \\?"([\w.]+)\\?" does not exist|Table '([\w.]+)' doesn't exist`),
		explain: func(string) Finding {
			return Finding{"the database has no tables, since each run gets a new one",
				`Put the project's migration at the start of verify, as in: verify = "alembic upgrade head && ..."`}
		},
	},
	{
		words: []string{"KeyError", "required", "nvironment variable", "not set", "not defined", "not found", "is missing"},
		pattern: text.Pattern(`KeyError: '` + variable + `'|key not found: "` + variable + `"|` +
			`[Ee]nvironment variable:? ['"]?` + variable + `|` + variable + `['"]? environment variable|` +
			`required property '` + variable + `'|` +
			variable + `['"]? (?:is required|is not set|not set|must be set|is missing|not found)`),
		explain: func(name string) Finding {
			return Finding{"the variable " + name + " is not set, and your own .env is hidden",
				fmt.Sprintf(`Add under [env], with a value that is no secret: %s = "..."`, name)}
		},
	},
	{
		words: []string{
			"does not allow", "ENOTFOUND", "EAI_AGAIN", "lookup ", "resolve host", "UnknownHost", "Failed to resolve '",
		},
		pattern: text.Pattern(`(?:does not allow|ENOTFOUND|EAI_AGAIN|lookup|resolve host:|` +
			`UnknownHostException:|Failed to resolve) '?` +
			`([a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})\b`),
		explain: func(host string) Finding {
			return Finding{"a test asks for " + host + ", and the sandbox has no network",
				fmt.Sprintf("Name that test in known_failures, or add under [network]: allow = [%q]", host)}
		},
		explainInBuild: unreachableForBuild,
	},
	{
		words: []string{"ead-only file system"},
		pattern: text.Pattern(`'(/[\w.-]+(?:/[\w.-]+)?)[^']*'.*Read-only file system|` +
			`[Rr]ead-only file system.*?'(/[\w.-]+(?:/[\w.-]+)?)|` +
			` (/[\w.-]+(?:/[\w.-]+)?)\S*: read-only file system`),
		explain: func(dir string) Finding {
			return Finding{"a test writes to " + dir + ", which is read-only", fmt.Sprintf("Add to image.caches: %q", dir)}
		},
	},
}

func unreachableForBuild(host string) Finding {
	return Finding{"the build cannot reach " + host,
		"Check that this machine can. If only the engine's containers cannot, set PADDOCK_BUILD_NETWORK=host."}
}

// variable matches a name as settings have them, such as DATABASE_URL.
const variable = `\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b`

func apt(packages string) string { return `"apt-get update && apt-get install -y ` + packages + `"` }

// toolchains has the image that brings each program, and packages the Debian package of each whose name differs.
var (
	toolchains = map[string]string{
		"node": "node:lts", "npm": "node:lts", "npx": "node:lts", "yarn": "node:lts", "go": "golang:1", "cargo": "rust:1",
		"java": "eclipse-temurin:21", "mvn": "maven:3", "ruby": "ruby:3", "bundle": "ruby:3", "python": "python:3",
	}
	packages = map[string]string{
		"psql": "postgresql-client", "mysql": "default-mysql-client", "redis-cli": "redis-tools", "protoc": "protobuf-compiler",
		"cc": "gcc", "msgfmt": "gettext", "convert": "imagemagick", "rg": "ripgrep", "gpg": "gnupg", "tclsh": "tcl",
	}
)

func missingProgram(program string) Finding {
	found := Finding{"the image has no program " + program, "Add to image.setup: " + apt(cmp.Or(packages[program], program))}
	if image := toolchains[program]; image != "" {
		found.Remedy = fmt.Sprintf("Add to image.toolchains: %q", image)
	}
	return found
}

// servers has the lines of a service for each port.
var servers = map[string]string{
	"5432":  "[services.postgres]\nimage = \"postgres:17\"\nenv = { POSTGRES_PASSWORD = \"test\" }",
	"3306":  "[services.mysql]\nimage = \"mysql:8.4\"\nenv = { MYSQL_ROOT_PASSWORD = \"test\" }",
	"6379":  "[services.redis]\nimage = \"redis:7\"",
	"27017": "[services.mongo]\nimage = \"mongo:8\"",
	"5672":  "[services.rabbitmq]\nimage = \"rabbitmq:4\"",
	"11211": "[services.memcached]\nimage = \"memcached:1\"",
	"9200":  "[services.search]\nimage = \"opensearchproject/opensearch:2\"",
}

func missingService(port string) Finding {
	return Finding{"nothing listens on port " + port, "Add at the end:\n" + servers[port] + "\nport = " + port}
}
