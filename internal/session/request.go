package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
)

// MaxPrompt bounds a prompt, in bytes.
const MaxPrompt = 2 << 20

// Request asks for a delegation. Zero values are the defaults, or for a follow-up the session's own.
type Request struct {
	// Tool names the caller's way in, for the log.
	Tool                 string
	Prompt, Instructions string
	// Profile is a file to add to the system prompt.
	Profile string
	// Parts is the prompt in its parts, if it came so, for a delegate that takes more than text.
	Parts []delegate.Part
	// Address says where a delegate on another machine is.
	Address delegate.Address
	// OneShot asks for one completion, with no session, tools or container.
	OneShot bool
	// SessionID names a new session, or with Resume the one to continue.
	SessionID string
	Resume    bool
	Label     string

	Dir, Mode             string
	Agent, Backend, Model string
	// Effort replaces the backend's reasoning effort, and ContextTokens lowers its window.
	Effort        string
	ContextTokens int
	// OutputSchema is a JSON Schema for the final answer.
	OutputSchema json.RawMessage
	// Verify is a command to run on the changes, once the delegate has answered.
	Verify string
	// Repairs is how often a try is sent back when that fails.
	Repairs *int
	// Escalate names the backends that may take over, in order. Nil is the user's default, and an empty list none.
	Escalate []string
	// Attempts is how many independent tries the first backend makes.
	Attempts int
	// Tools names the delegate's tools, or is nil for all.
	Tools []string
	// Extensions adds the tools of the user's MCP servers.
	Extensions bool
	// CanAnswer is set if the caller is free to answer a question.
	CanAnswer bool

	// Supplied, if set, supplies the sandbox. The delegation then has no session.
	Supplied *SuppliedSandbox

	// Limits is what the caller asked for, and Defaults what its way in has for the rest.
	Limits, Defaults Limits
	// Capture keeps the transcript for good.
	Capture bool
	// Role and Metadata are the caller's own notes.
	Role     string
	Metadata json.RawMessage

	// Watch, if set, is told each event as it is logged.
	Watch func(store.Event)
	// Progress, if set, is told what the delegation waits for.
	Progress func(line string)
}

// SuppliedSandbox is a sandbox that the caller describes.
type SuppliedSandbox struct {
	Config box.Config
	// Open, if set, is called for each try, with what its delegate needs added to the Config.
	// The caller then closes those sandboxes, and nothing verifies the work.
	Open func(context.Context, box.Config) (*box.Sandbox, error)
	// Servers are MCP servers that the delegate reaches from inside the sandbox.
	Servers []delegate.Server
	// Spent is told the delegation's cost so far.
	Spent func(usd float64)
}

func (s *SuppliedSandbox) opens() bool { return s != nil && s.Open != nil }

// Limits bounds a delegation. A zero is no value.
type Limits struct {
	// MaxIterations holds for each try with its repairs, and the others for all tries together.
	MaxIterations int
	// Timeout does not count time in the queue, building an image or waiting for an answer.
	Timeout    time.Duration
	MaxCostUSD float64
}

// capped refuses what the caller asked for above a policy's cap, and lowers a default to it.
func capped[N ~int | ~int64 | ~float64](key string, asked, fallback, most N) (N, error) {
	switch {
	case asked < 0 || math.IsNaN(float64(asked)):
		return 0, fmt.Errorf("%s must not be negative", key)
	case most > 0 && asked > most:
		return 0, fmt.Errorf("%v is above the policy's limits.%s, %v; ask for less, or raise that", asked, key, most)
	case asked > 0:
		return asked, nil
	case most > 0 && (fallback == 0 || fallback > most):
		return most, nil
	}
	return fallback, nil
}

func (l Limits) within(defaults Limits, caps policy.Limits) (Limits, error) {
	iterations, errIterations := capped("max_iterations", l.MaxIterations, defaults.MaxIterations, caps.MaxIterations)
	timeout, errTimeout := capped("timeout", l.Timeout, defaults.Timeout, caps.Timeout)
	cost, errCost := capped("max_cost_usd", l.MaxCostUSD, defaults.MaxCostUSD, caps.MaxCostUSD)
	limits := Limits{MaxIterations: iterations, Timeout: timeout, MaxCostUSD: cost}
	return limits, errors.Join(errIterations, errTimeout, errCost)
}
