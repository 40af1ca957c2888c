package session

import (
	"cmp"
	"errors"
	"fmt"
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

	MaxIterations int
	// Timeout counts neither the time in the queue nor that of building an image.
	Timeout time.Duration
	// Capture keeps the transcript for good.
	Capture bool

	// Watch, if set, is told each event as it is logged.
	Watch func(store.Event)
	// Progress, if set, is told what the delegation waits for.
	Progress func(line string)
}

// A plan is a request that has been checked, with all that it names looked up.
type plan struct {
	Request
	sandbox     sandbox.Config
	verifyAsked bool
	backend     config.Backend
	limits      []limit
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
		if p.sandbox, err = settings.Sandbox(r.Dir, r.Mode); err != nil {
			return nil, err
		}
		if p.verifyAsked = r.Verify != ""; p.verifyAsked && p.sandbox.Policy.Mode == policy.ReadOnly {
			return nil, errors.New(`verify checks changes, and a read-only delegate makes none; use mode "staged", or leave verify out`)
		}
	}
	if p.backend, err = settings.Backend(r.Backend, r.Model); err != nil {
		return nil, err
	}
	// The backend's own limit comes first, so that waiting for it blocks no other backend.
	p.limits = []limit{{p.backend.Name, p.backend.MaxConcurrency}, {"", settings.MaxConcurrency}}
	if p.Progress == nil {
		p.Progress = func(string) {}
	}
	return p, nil
}
