package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// MaxPrompt bounds a prompt, in bytes.
const MaxPrompt = 2 << 20

const builtinAgent = "builtin"

// Request asks for a delegation. Zero values are the defaults.
type Request struct {
	// Tool names the caller's way in, for the log.
	Tool                 string
	Prompt, Instructions string
	// OneShot asks for one completion, with no session, tools or container.
	OneShot bool

	Dir, Mode             string
	Agent, Backend, Model string

	// Verify is a command to run on the changes, once the delegate has ended.
	Verify string

	// Tools names the delegate's tools, or is nil for all.
	Tools []string

	// Limits is what the caller asked for, and Defaults what its way in has for the rest.
	Limits, Defaults Limits
	// Capture keeps the transcript for good.
	Capture bool

	// Watch, if set, is told each event as it is logged.
	Watch func(store.Event)
	// Progress, if set, is told what the delegation waits for.
	Progress func(line string)
}

// Limits bounds a delegation. A zero is no value.
type Limits struct {
	MaxIterations int
	// Timeout counts neither the time in the queue nor that of building an image.
	Timeout    time.Duration
	MaxCostUSD float64
}

// capped refuses what the caller asked for above a policy's cap, and lowers a default to it.
func capped[N ~int | ~int64 | ~float64](key string, asked, fallback, most N) (N, error) {
	switch {
	case !(asked >= 0):
		return 0, fmt.Errorf("%s must not be negative", key)
	case most > 0 && asked > most:
		return 0, fmt.Errorf("%v is above the policy's limits.%s, %v; ask for less, or raise that", asked, key, most)
	case asked == 0 && most > 0:
		return min(cmp.Or(fallback, most), most), nil
	}
	return cmp.Or(asked, fallback), nil
}

func (l Limits) within(defaults Limits, caps policy.Limits) (Limits, error) {
	iterations, errIterations := capped("max_iterations", l.MaxIterations, defaults.MaxIterations, caps.MaxIterations)
	timeout, errTimeout := capped("timeout", l.Timeout, defaults.Timeout, caps.Timeout)
	cost, errCost := capped("max_cost_usd", l.MaxCostUSD, defaults.MaxCostUSD, caps.MaxCostUSD)
	return Limits{iterations, timeout, cost}, errors.Join(errIterations, errTimeout, errCost)
}

// A plan is a request that has been checked, with all that it names looked up.
type plan struct {
	Request
	sandbox     sandbox.Config
	verifyAsked bool
	backend     config.Backend
	queues      []limit
	delegate    delegate
}

func (r Request) plan() (*plan, error) {
	switch {
	case strings.TrimSpace(r.Prompt) == "":
		return nil, errors.New("the task is empty; say what the delegate should do")
	case len(r.Prompt)+len(r.Instructions) > MaxPrompt:
		return nil, errors.New("the task is over the limit of 2 MiB; put long material in a file, and name that")
	}
	r.Agent = cmp.Or(r.Agent, builtinAgent)
	p := &plan{Request: r}
	switch r.Agent {
	case builtinAgent:
		p.delegate = builtin{}
	case "claude", "codex", "a2a":
		return nil, fmt.Errorf("agent %q is not supported yet; use builtin", r.Agent)
	default:
		return nil, fmt.Errorf("unknown agent %q; use builtin", r.Agent)
	}
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	if !r.OneShot {
		if p.sandbox, err = settings.Sandbox(r.Dir, r.Mode, r.Tools); err != nil {
			return nil, err
		}
		if tools := p.sandbox.Policy.Tools; r.Verify != "" && tools != nil && !slices.Contains(tools, "run_bash") {
			return nil, errors.New("verify runs a command, and the tools in force leave out run_bash; leave verify out")
		}
		if p.verifyAsked = r.Verify != ""; p.verifyAsked && p.sandbox.Policy.Mode == policy.ReadOnly {
			return nil, errors.New(`verify checks changes, and a read-only delegate makes none; use mode "staged", or leave verify out`)
		}
	}
	p.Verify = cmp.Or(p.Verify, p.sandbox.Policy.Verify)
	if p.Limits, err = r.Limits.within(r.Defaults, p.sandbox.Policy.Limits); err != nil {
		return nil, err
	}
	if p.backend, err = settings.Backend(r.Backend, r.Model); err != nil {
		return nil, err
	}
	// The backend's own limit comes first, so that waiting for it blocks no other backend.
	p.queues = []limit{{p.backend.Name, p.backend.MaxConcurrency}, {"", settings.MaxConcurrency}}
	if p.Progress == nil {
		p.Progress = func(string) {}
	}
	return p, nil
}
