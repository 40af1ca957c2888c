package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
)

// maxServices is as many as a policy may have.
const maxServices = 16

// A service is one that the policy proposes.
type service struct {
	name, image, ready string
	// source says where it is from.
	source  string
	port    int
	env     map[string]string
	command []string
	// published is the port of localhost at which the project's settings expect it, or 0.
	published int
	// doubt says why it is written as a comment, or is "".
	doubt string
}

// stores has the usual port of each server that tests often need, by the name of its image.
var stores = map[string]int{
	"postgres": 5432, "postgresql": 5432, "postgis": 5432, "pgvector": 5432, "timescaledb": 5432, "mysql": 3306, "mariadb": 3306,
	"redis": 6379, "valkey": 6379, "mongo": 27017, "memcached": 11211, "rabbitmq": 5672, "nats": 4222, "minio": 9000,
	"elasticsearch": 9200, "opensearch": 9200,
}

// kind returns the name of a service's image, without its owner and its tag.
func (s service) kind() string { return first(`^([^:@]*)`, path.Base(s.image)) }

// proposeServices takes those that the parts' tests have in the project's CI, those of a Compose file,
// and any other that a variable names.
func (p *plan) proposeServices(top folder, parts []part) {
	var runs []*testRun
	followsWorkflows := true
	for _, part := range parts {
		if part.run != nil {
			runs = append(runs, part.run)
		}
		followsWorkflows = followsWorkflows && (part.run != nil || part.test == "")
	}
	for _, run := range runs {
		for _, described := range run.job.Services {
			s := fromWorkflow(described, run)
			if s.isAmong(run.job.Matrix) && !s.isAmong(run.job.Chosen) && !p.names(s) {
				s.doubt = "only another combination of that job's matrix uses it"
			}
			p.addService(top, s)
		}
	}
	hasOwn := len(p.services) > 0
	for _, s := range composeServices(top) {
		if s.doubt == "" && len(runs) > 0 && followsWorkflows && !slices.ContainsFunc(runs, s.isStartedBy) && !p.names(s) {
			s.doubt = runs[0].source() + " runs the tests without it"
		}
		if !hasOwn {
			p.addService(top, s)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if s, isStore := fromAddress(name, p.Env[name]); isStore && !p.hasServiceAt(s.published) {
			p.addService(top, s)
		}
	}
	for _, s := range p.services {
		p.redirect(s)
		p.notes = append(p.notes, s.note())
	}
}

func fromWorkflow(described ci.Service, run *testRun) service {
	s := service{name: described.Name, image: described.Image, source: run.source(), env: maps.Clone(described.Env)}
	s.port = cmp.Or(described.Port, stores[s.kind()])
	// Of several ports, the first may be that of a console.
	if usual := stores[s.kind()]; usual != 0 && usual != s.port && described.Command == nil && described.Port > 9000 {
		s.port = usual
	}
	s.published = cmp.Or(described.Published, s.port)
	s.command = described.Command
	if ci.IsKnown(described.Ready) {
		s.ready = described.Ready
	}
	return s
}

// isAmong reports whether a value of a job's matrix names the service, as "postgresql" does one of the image postgres.
func (s service) isAmong(values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool {
		value = strings.ToLower(value)
		return value == s.name || strings.Contains(value, s.kind())
	})
}

// isStartedBy reports whether a job starts a service of a Compose file, or one of its kind in another way.
func (s service) isStartedBy(run *testRun) bool {
	for _, step := range run.job.Steps[:run.at+1] {
		line := step.Line()
		if step.Words[0] != "uses" && !slices.Contains(step.Words, "systemctl") {
			line = first(`(?m)(\bdocker[ -].*)`, line+"\n"+run.reachOf(step))
		}
		named := first(`compose\b.*\b(?:up|run)((?: -\S+)*(?: .*)?)$`, line+" ")
		startsAll := named != "" && first(` ([a-z]\S*)`, named) == ""
		if startsAll || slices.Contains(strings.Fields(named), s.name) || strings.Contains(line, s.kind()) {
			return true
		}
	}
	return false
}

// names reports whether a variable of the policy has a service's address.
func (p *plan) names(s service) bool {
	pattern := regexp.MustCompile(fmt.Sprintf(`[/@]%s[:/]|:%d\b`, regexp.QuoteMeta(s.name), s.published))
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Env)), pattern.MatchString)
}

func (p *plan) hasServiceAt(port int) bool {
	return slices.ContainsFunc(p.services, func(s service) bool {
		return s.doubt == "" && (s.port == port || s.published == port)
	})
}

// usualImages has an image for the scheme of each kind of database's address.
var usualImages = map[string]string{
	"postgres": "postgres:17", "postgresql": "postgres:17", "mysql": "mysql:8.4", "mongodb": "mongo:8", "redis": "redis:7",
}

// fromAddress returns a service for a variable such as DATABASE_URL, if that leads to localhost.
func fromAddress(variable, value string) (s service, isStore bool) {
	address, err := url.Parse(value)
	if err != nil || address.Hostname() != "localhost" && address.Hostname() != "127.0.0.1" {
		return s, false
	}
	scheme, _, _ := strings.Cut(address.Scheme, "+")
	s = service{image: usualImages[scheme], source: "the variable " + variable, env: map[string]string{}}
	s.name = s.kind()
	s.port = stores[s.kind()]
	s.published, _ = strconv.Atoi(cmp.Or(address.Port(), fmt.Sprint(s.port)))
	user := address.User.Username()
	password, _ := address.User.Password()
	database := strings.Trim(address.Path, "/")
	switch {
	case s.name == "postgres":
		s.env["POSTGRES_USER"] = user
		s.env["POSTGRES_PASSWORD"] = cmp.Or(password, ci.Unknown)
		s.env["POSTGRES_DB"] = database
	case s.name == "mysql" && user == "root":
		s.env["MYSQL_ROOT_PASSWORD"] = password
		s.env["MYSQL_ALLOW_EMPTY_PASSWORD"] = "yes"
		s.env["MYSQL_DATABASE"] = database
	case s.name == "mysql":
		s.env["MYSQL_ROOT_PASSWORD"] = madeUp
		s.env["MYSQL_USER"] = user
		s.env["MYSQL_PASSWORD"] = password
		s.env["MYSQL_DATABASE"] = database
	case address.User != nil:
		return s, false
	}
	return s, s.image != ""
}

// addService fills in what is unknown of its settings. It leaves out one that no policy could have.
func (p *plan) addService(top folder, s service) {
	s.name = strings.ToLower(strings.ReplaceAll(s.name, ".", "-"))
	isName := first(`^([a-z][a-z0-9_-]{0,62})$`, s.name) != "" && s.name != "localhost"
	isWhole := s.image != "" && ci.IsKnown(s.image+strings.Join(s.command, " ")) && s.port > 0 && s.port < 1<<16
	isTaken := slices.ContainsFunc(p.services, func(other service) bool { return other.name == s.name })
	if !isName || !isWhole || isTaken || len(p.services) == maxServices {
		return
	}
	if !ci.IsKnown(s.ready) {
		s.ready = ""
	}
	for name, value := range s.env {
		isUnknown := !ci.IsKnown(value) || top.isSecret(value)
		switch {
		case isUnknown && name == "POSTGRES_PASSWORD":
			// Whatever password the tests have is then right.
			s.env[name] = madeUp
			s.env["POSTGRES_HOST_AUTH_METHOD"] = "trust"
		case isUnknown && keyOrSecret().MatchString(name):
			s.env[name] = madeUp
		case isUnknown, value == "", !plainName().MatchString(name), plumbing().MatchString(name):
			delete(s.env, name)
		}
	}
	p.services = append(p.services, s)
}

// redirect changes the variables that expect a service at another port of localhost than it gets in a sandbox.
func (p *plan) redirect(s service) {
	sharesPort := func(other service) bool { return other.name != s.name && other.port == s.port && other.doubt == "" }
	if s.doubt != "" || s.published == s.port && !slices.ContainsFunc(p.services, sharesPort) {
		return
	}
	expected := regexp.MustCompile(fmt.Sprintf(`\b(localhost|127\.0\.0\.1):%d\b`, s.published))
	for name, value := range p.Env {
		if strings.Contains(strings.ToUpper(name), "PORT") && value == fmt.Sprint(s.published) {
			value = fmt.Sprint(s.port)
		}
		p.Env[name] = expected.ReplaceAllLiteralString(value, fmt.Sprintf("%s:%d", s.name, s.port))
	}
}

func (s service) note() string {
	if s.doubt != "" {
		return fmt.Sprintf("The service %s of %s is in the policy as a comment, since %s.", s.name, s.source, s.doubt)
	}
	return fmt.Sprintf("The policy has the service %s, from %s. Remove it if the tests do not need it.", s.name, s.source)
}

func (s service) write(d *document) {
	lines := []string{"[services." + s.name + "]", "image = " + tomlString(s.image), fmt.Sprint("port = ", s.port)}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		env = append(env, name+" = "+tomlString(s.env[name]))
	}
	if len(env) > 0 {
		lines = append(lines, "env = { "+strings.Join(env, ", ")+" }")
	}
	if s.ready != "" {
		lines = append(lines, "ready = "+tomlString(s.ready))
	}
	if len(s.command) > 0 {
		lines = append(lines, "command = "+tomlList(s.command))
	}
	table := strings.Join(lines, "\n")
	if s.doubt != "" {
		table = "# " + strings.ReplaceAll(table, "\n", "\n# ")
	}
	fmt.Fprintf(d, "\n# From %s. It is reached as %s:%d, and on localhost.\n%s\n", s.source, s.name, s.port, table)
}
