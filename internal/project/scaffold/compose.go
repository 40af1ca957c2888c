package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/paddock/paddock/internal/project/scaffold/ci"
	"github.com/paddock/paddock/internal/text"
)

// A composeService is the part of a service in a Compose file that counts. The raw fields have several forms.
type composeService struct {
	Image                       string
	Build, Environment, Command json.RawMessage
	EnvFile                     json.RawMessage `json:"env_file"`
	Ports, Expose, Volumes      []json.RawMessage
	Healthcheck                 struct{ Test json.RawMessage }
}

// composeServices returns the servers of the first Compose file that has any.
func composeServices(top folder) (services []service) {
	const name = "{docker-,}compose"
	files := slices.Concat(
		top.glob(name+"{.,-,_}test{,s,ing}.{yml,yaml}"),
		top.glob("test{,s}/"+name+".{yml,yaml}"),
		top.glob(name+".{yml,yaml}"),
		top.glob(".devcontainer/**/*compose*.{yml,yaml}"),
	)
	// Compose takes its variables from .env. Only a committed one can be read here, so none is the user's own.
	sample, _ := top.sampleSettings()
	settings := variables{}
	maps.Copy(settings, sample)
	maps.Copy(settings, top.readSettings(".env"))
	for _, file := range files {
		all := decode[struct{ Services map[string]composeService }](top, file).Services
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if s := all[name].propose(name, file, settings); all[name].Build == nil && s.image != "" && s.port > 0 {
				services = append(services, s)
			}
		}
		if len(services) > 0 {
			break
		}
	}
	return services
}

func (c composeService) propose(name, file string, settings variables) service {
	s := service{name: name, source: file, image: settings.interpolate(c.Image), env: map[string]string{}}
	usual := stores[s.kind()]
	s.port, s.published = c.port(usual, settings)
	// It would get the whole file, of which only its own settings concern it.
	for name, value := range settings {
		if c.EnvFile != nil && serverSetting().MatchString(name) {
			s.env[name] = cmp.Or(value, ci.Unknown)
		}
	}
	maps.Copy(s.env, settings.env(c.Environment))
	if c.EnvFile != nil && usual == stores["postgres"] {
		s.env["POSTGRES_PASSWORD"] = cmp.Or(s.env["POSTGRES_PASSWORD"], ci.Unknown)
	}
	s.command = settings.words(c.Command)
	switch check := settings.words(c.Healthcheck.Test); {
	case len(check) > 1 && check[0] == "CMD-SHELL":
		s.ready = strings.Join(check[1:], " ")
	case len(check) > 1 && check[0] == "CMD":
		s.ready = shellLine(check[1:])
	}
	switch {
	case usual == 0:
		s.doubt = "the tests may not need it"
	case slices.ContainsFunc(c.Volumes, mountsSettings):
		s.doubt = "it mounts files of the project, which a service does not get"
	}
	return s
}

var serverSetting = text.Pattern(`^(POSTGRES|MYSQL|MARIADB|MONGO_INITDB)_(USER|PASSWORD|ROOT_\w+|DB|DATABASE)$`)

// mountsSettings is false for a directory that only keeps the server's data.
func mountsSettings(volume json.RawMessage) bool {
	return first(`(initdb|\.conf|\.cnf|/etc/)`, string(volume)) != ""
}

// port returns the one in the container, and that on localhost. It takes the usual one, unless the file lists only others.
func (c composeService) port(usual int, settings variables) (port, published int) {
	for _, entry := range slices.Concat(c.Ports, c.Expose) {
		written := settings.interpolate(string(entry))
		inner, _ := strconv.Atoi(cmp.Or(first(`"target":"?(\d+)`, written), first(`(\d+)(?:/tcp)?"?$`, written)))
		outer, _ := strconv.Atoi(cmp.Or(first(`"published":"?(\d+)`, written), first(`(\d+):\d+(?:/tcp)?"?$`, written)))
		if port == 0 || inner == usual {
			port = inner
			published = outer
		}
	}
	port = cmp.Or(port, usual)
	return port, cmp.Or(published, port)
}

// variables holds those that a Compose file may name.
type variables map[string]string

// env reads a table, or a list of NAME=value.
func (v variables) env(raw json.RawMessage) map[string]string {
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
		// A name alone takes the variable of that name.
		env[name] = v.interpolate(cmp.Or(value, "$"+name))
	}
	return env
}

// words reads a list, or a line that is split as a shell would.
func (v variables) words(raw json.RawMessage) (words []string) {
	var line string
	if json.Unmarshal(raw, &line) == nil {
		words, _ = shellwords.Parse(line)
	} else {
		_ = json.Unmarshal(raw, &words) // what is neither gives none
	}
	for i, word := range words {
		words[i] = v.interpolate(word)
	}
	return words
}

var composeVariable = text.Pattern(`\$\$|\$\{(\w+)(?::?-([^}]*)|[^}]*)\}|\$(\w+)`)

// interpolate gives each variable the project's value, or else its default.
// The user's own values must not get into a file that is committed.
func (v variables) interpolate(value string) string {
	return composeVariable().ReplaceAllStringFunc(value, func(use string) string {
		match := composeVariable().FindStringSubmatch(use)
		if use == "$$" {
			return "$"
		}
		return cmp.Or(v[match[1]+match[3]], match[2], ci.Unknown)
	})
}
