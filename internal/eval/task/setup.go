package task

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// Grants is what the user says of all tasks' sandboxes.
type Grants struct {
	// Strict ends the agent's processes before verification.
	Strict bool
	// AllowHosts and AllowPublic bound the network that tasks may ask for, and Env names the variables that they may.
	AllowHosts  []string
	AllowPublic bool
	Env         []string
}

// Setup is what all tasks of a run share.
type Setup struct {
	Grants
	Host *host.Host
	// Settings is the user's, as they were at the start.
	Settings *config.Config
	// Progress is told of builds.
	Progress func(line string)
}

// NewSetup checks the grants.
func NewSetup(h *host.Host, grants Grants, progress func(line string)) (*Setup, error) {
	rules := policy.Default()
	rules.Allow = grants.AllowHosts
	if err := rules.Validate(); err != nil {
		return nil, fmt.Errorf("--allow-host: %w", err)
	}
	settings, err := h.Config()
	if err != nil {
		return nil, err
	}
	for _, name := range grants.Env {
		if settings.Getenv(name) == "" {
			return nil, fmt.Errorf("--env names %.40q, which is not set; "+
				"give only the name, and set it in the environment", name)
		}
	}
	return &Setup{Grants: grants, Host: h, Settings: settings, Progress: withoutRepeats(progress)}, nil
}

// withoutRepeats drops a line that has just been said. Each task that waits for one image is told of its build.
func withoutRepeats(progress func(line string)) func(line string) {
	var mu sync.Mutex
	last := ""
	return func(line string) {
		mu.Lock()
		defer mu.Unlock()
		if line != last {
			progress(line)
		}
		last = line
	}
}

// variableReference matches ${NAME} and ${NAME:-default}.
var variableReference = text.Pattern(`^\$\{([^}:]+)(:-(.*))?\}$`)

// Variables fills in the references in a task's variables, from only those variables of the host that the user named.
func (s *Setup) Variables(given map[string]string) (map[string]string, error) {
	filled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		parts := variableReference().FindStringSubmatch(given[name])
		if parts == nil {
			filled[name] = given[name]
			continue
		}
		wanted := parts[1]
		hasDefault := parts[2] != ""
		switch {
		case slices.Contains(s.Env, wanted):
			filled[name] = s.Settings.Getenv(wanted)
		case hasDefault:
			filled[name] = parts[3]
		default:
			return nil, fmt.Errorf("the task asks for this machine's variable %[1]s; "+
				"if you trust it with that, pass --env %[1]s", wanted)
		}
	}
	return filled, nil
}

// Permits says whether the user lets tasks reach a host.
// An address or localhost must be named: the proxy takes that as leave to go inwards.
func (g Grants) Permits(host string, port int) bool {
	if Allows(g.AllowHosts, host, port) {
		return true
	}
	_, notAddress := netip.ParseAddr(host)
	isName := notAddress != nil && !strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
	return g.AllowPublic && isName && Allows([]string{host}, host, port)
}

// Allows reads a list of hosts as a policy's network.allow.
func Allows(list []string, host string, port int) bool {
	return policy.Policy{Allow: list}.Allows(host, port)
}
