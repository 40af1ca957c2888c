package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Service is a server, such as a database, that runs in a container of its own beside the sandbox.
type Service struct {
	// Image is any Linux image. It is pulled if the engine lacks it.
	Image string
	Env   map[string]string
	// Port is the TCP port at which the sandbox reaches it, by its name and on localhost.
	Port int
	// Ready, if set, is a command that must succeed in the service's container before the service is used.
	Ready string
	// Command, if set, replaces the image's CMD.
	Command []string
}

const maxServices = 16

const servicesWords = `[services.NAME] tables, with values such as image = "postgres:17", port = 5432 and env = { A = "b" }`

// serviceFields are the keys of one service.
var serviceFields = map[string]kind{
	"image":   stringKind,
	"env":     envKind,
	"port":    integerKind,
	"ready":   stringKind,
	"command": listKind,
}

var serviceKeys = []key{{
	name:  "services",
	doc:   "Servers, such as a database, that the sandbox reaches by their names and on localhost",
	kind:  kind{servicesWords, servicesSchema()},
	adds:  true,
	set:   setServices,
	check: checkServices,
	show:  showServices,
}}

// setServices makes a new map, since the earlier one may be the caller's. A service replaces an earlier one of its name.
func setServices(p *Policy, f *file) (bool, error) {
	merged := map[string]Service{}
	maps.Copy(merged, p.Services)
	for name, service := range f.Services {
		service.Image = strings.TrimSpace(service.Image)
		service.Ready = strings.TrimSpace(service.Ready)
		merged[strings.ToLower(name)] = service
	}
	p.Services = merged
	return len(f.Services) > 0, nil
}

func checkServices(p *Policy) error {
	if len(p.Services) > maxServices {
		return fmt.Errorf("has %d entries; keep at most %d", len(p.Services), maxServices)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		if err := checkService(name, p.Services[name]); err != nil {
			return fmt.Errorf("has %.100q, which %w", name, err)
		}
	}
	return nil
}

var serviceName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`)

func checkService(name string, s Service) error {
	switch {
	case !serviceName.MatchString(name) || name == "localhost":
		return errors.New(`cannot be its host name; start with a letter, and use up to 63 letters, digits, "-" and "_"`)
	case s.Image == "":
		return errors.New(`has no image; add one, such as image = "postgres:17"`)
	case s.Port < 1 || s.Port > math.MaxUint16:
		return errors.New("needs the port on which it listens, from 1 to 65535, such as port = 5432")
	case len(s.Command) > 0 && s.Command[0] == "":
		return errors.New("has a command that starts with an empty word; remove that")
	case strings.Contains(s.Ready+strings.Join(s.Command, ""), "\x00"):
		return errors.New("has a NUL character in a command; remove it")
	}
	return checkVariables(s.Env)
}

func showServices(p *Policy) string {
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		s := p.Services[name]
		fields := fmt.Sprintf("image = %q, port = %d", s.Image, s.Port)
		if len(s.Env) > 0 {
			fields += ", env = " + showVariables(s.Env)
		}
		if s.Ready != "" {
			fields += fmt.Sprintf(", ready = %q", s.Ready)
		}
		if len(s.Command) > 0 {
			fields += ", command = " + list(s.Command)
		}
		shown = append(shown, name+" = {"+fields+"}")
	}
	return "{" + strings.Join(shown, ", ") + "}"
}

// serviceKeyNames returns the names that a file may have in the service that a key belongs to, if it belongs to one.
func serviceKeyNames(key string) (names []string) {
	rest, inService := strings.CutPrefix(key, "services.")
	if !inService {
		return nil
	}
	name, _, _ := strings.Cut(rest, ".")
	table := "services." + name
	if key == table {
		return []string{key}
	}
	for _, field := range slices.Sorted(maps.Keys(serviceFields)) {
		names = append(names, table+"."+field)
	}
	return names
}

// serviceKeyAt describes the key of a service that stands on a line, or returns nil.
func (f *file) serviceKeyAt(line int) (found *key) {
	for _, name := range slices.Sorted(maps.Keys(f.lines)) {
		parts := strings.Split(name, ".")
		if f.lines[name] != line || parts[0] != "services" || len(parts) < 2 {
			continue
		}
		// Of several keys on one line, any could be at fault.
		if len(parts) == 2 || found != nil {
			return &serviceKeys[0]
		}
		found = &key{name: name, kind: serviceFields[parts[2]]}
	}
	return found
}
