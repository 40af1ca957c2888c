package scaffold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/paddock/paddock/internal/text"
)

// maxServices is as many as a policy may have.
const maxServices = 16

// A service is one that the policy proposes.
type service struct {
	name, file, image, ready string
	port                     int
	env                      map[string]string
	command                  []string
	// doubt says why it is written as a comment, or is "".
	doubt string
}

// A composeService is the part of a service in a Compose file that counts. The raw fields have several forms.
type composeService struct {
	Image                       string
	Build, Environment, Command json.RawMessage
	EnvFile                     json.RawMessage `json:"env_file"`
	Ports, Expose, Volumes      []json.RawMessage
	Healthcheck                 struct{ Test json.RawMessage }
}

// stores has the usual port of each server that tests often need, by the name of its image.
var stores = map[string]int{
	"postgres": 5432, "postgresql": 5432, "postgis": 5432, "pgvector": 5432, "timescaledb": 5432, "mysql": 3306, "mariadb": 3306,
	"redis": 6379, "valkey": 6379, "mongo": 27017, "memcached": 11211, "rabbitmq": 5672, "nats": 4222, "minio": 9000,
}

// proposeServices takes them from the first Compose file that has any.
func (p *plan) proposeServices(top folder) {
	const name = "{docker-,}compose"
	files := slices.Concat(
		top.glob(name+"{.,-,_}test{,s,ing}.{yml,yaml}"),
		top.glob("test{,s}/"+name+".{yml,yaml}"),
		top.glob(name+".{yml,yaml}"),
		top.glob(".devcontainer/**/*compose*.{yml,yaml}"),
	)
	for _, file := range files {
		all := decode[struct{ Services map[string]composeService }](top, file).Services
		for _, name := range slices.Sorted(maps.Keys(all)) {
			s, isServer := all[name].propose(name, file)
			isTaken := slices.ContainsFunc(p.services, func(other service) bool { return other.name == s.name })
			if isServer && !isTaken && len(p.services) < maxServices {
				p.services = append(p.services, s)
				p.notes = append(p.notes, s.note())
			}
		}
		if len(p.services) > 0 {
			return
		}
	}
}

// propose returns false for what is built from the project, or has no port.
func (c composeService) propose(name, file string) (service, bool) {
	s := service{name: strings.ToLower(strings.ReplaceAll(name, ".", "-")), file: file, image: interpolate(c.Image)}
	repository, _, _ := strings.Cut(path.Base(s.image), ":")
	repository, _, _ = strings.Cut(repository, "@")
	usual := stores[repository]
	s.port = c.port(usual)
	s.env = composeEnv(c.Environment)
	s.command = composeWords(c.Command)
	switch check := composeWords(c.Healthcheck.Test); {
	case len(check) > 1 && check[0] == "CMD-SHELL":
		s.ready = strings.Join(check[1:], " ")
	case len(check) > 1 && check[0] == "CMD":
		for i, word := range check {
			check[i] = text.ShellWord(word)
		}
		s.ready = strings.Join(check[1:], " ")
	}
	switch {
	case usual == 0:
		s.doubt = "the tests may not need it"
	case c.EnvFile != nil || slices.Contains(slices.Collect(maps.Values(s.env)), ""):
		s.doubt = "it takes settings from a file or from your variables"
	case slices.ContainsFunc(c.Volumes, mountsSettings):
		s.doubt = "it mounts files of the project, which a service does not get"
	}
	isName := first(`^([a-z][a-z0-9_-]{0,62})$`, s.name) != "" && s.name != "localhost"
	return s, isName && c.Build == nil && s.image != "" && s.port > 0 && s.port < 1<<16
}

// mountsSettings is false for a directory that only keeps the server's data.
func mountsSettings(volume json.RawMessage) bool {
	return first(`(initdb|\.conf|\.cnf|/etc/)`, string(volume)) != ""
}

// port returns the one in the container. It takes the usual one, unless the file lists only others.
func (c composeService) port(usual int) int {
	var ports []int
	for _, entry := range slices.Concat(c.Ports, c.Expose) {
		number := cmp.Or(first(`"target":"?(\d+)`, string(entry)), first(`(\d+)(?:/tcp)?"?$`, interpolate(string(entry))))
		if port, err := strconv.Atoi(number); err == nil {
			ports = append(ports, port)
		}
	}
	if len(ports) == 0 || slices.Contains(ports, usual) {
		return usual
	}
	return ports[0]
}

// composeEnv reads a table, or a list of NAME=value.
func composeEnv(raw json.RawMessage) map[string]string {
	env := map[string]string{}
	var table map[string]json.RawMessage
	var list []string
	// It is one of the two.
	_ = json.Unmarshal(raw, &table)
	_ = json.Unmarshal(raw, &list)
	for name, value := range table {
		word := string(value)
		if word == "null" {
			word = ""
		}
		_ = json.Unmarshal(value, &word) // a number or a boolean stays as it is written
		list = append(list, name+"="+word)
	}
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		if first(`^([A-Za-z_]\w*)$`, name) != "" {
			env[name] = interpolate(value)
		}
	}
	return env
}

// composeWords reads a list, or a line that is split as a shell would.
func composeWords(raw json.RawMessage) (words []string) {
	var line string
	if json.Unmarshal(raw, &line) == nil {
		words, _ = shellwords.Parse(line)
	} else {
		_ = json.Unmarshal(raw, &words) // what is neither gives none
	}
	for i, word := range words {
		words[i] = interpolate(word)
	}
	return words
}

var composeVariable = text.Pattern(`\$(\$)|\$\{\w+(?::?-([^}]*)|[^}]*)\}|\$\w+`)

// interpolate gives each variable its default. The user's own values must not get into a file that is committed.
func interpolate(value string) string { return composeVariable().ReplaceAllString(value, "$1$2") }

func (s service) note() string {
	if s.doubt != "" {
		return fmt.Sprintf("The service %s of %s is in the policy as a comment, since %s.", s.name, s.file, s.doubt)
	}
	return fmt.Sprintf("The policy has the service %s, from %s. Remove it if the tests do not need it.", s.name, s.file)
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
	fmt.Fprintf(d, "\n# From %s. It is reached as %s:%d, and on localhost.\n%s\n", s.file, s.name, s.port, table)
}
