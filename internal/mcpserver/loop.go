package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	maxIterations = 100_000
	maxSeconds    = 7 * 24 * 60 * 60
)

// loopArgs are the arguments of every tool that starts an agent loop.
type loopArgs struct {
	Mode          string           `json:"mode"`
	Backend       string           `json:"backend"`
	Model         string           `json:"model"`
	Agent         string           `json:"agent"`
	Verify        string           `json:"verify"`
	MaxIterations *jsonx.Int       `json:"max_iterations"`
	Timeout       *jsonx.Int       `json:"timeout_seconds"`
	MaxCostUSD    *float64         `json:"max_cost_usd"`
	OutputSchema  *json.RawMessage `json:"output_schema"`
}

var (
	backendOption = mcp.WithString("backend", mcp.Description("A name in the user's models.json"))
	modelOption   = mcp.WithString("model", mcp.Description("Replaces the backend's model"))
)

func loopOptions(iterations, seconds int) []mcp.ToolOption {
	return []mcp.ToolOption{
		mcp.WithString("mode", mcp.Enum("read-only", "staged", "read-write"), mcp.Description("staged: writes go to a private layer, for get_changes")),
		mcp.WithString("verify", mcp.Description("Command that Paddock runs on the changes afterwards")), backendOption, modelOption,
		mcp.WithString("agent", mcp.Enum("builtin", "claude", "codex", "a2a")),
		mcp.WithInteger("max_iterations", mcp.DefaultNumber(iterations), mcp.Description("Model turns")),
		mcp.WithInteger("timeout_seconds", mcp.DefaultNumber(seconds)), mcp.WithNumber("max_cost_usd"),
		mcp.WithObject("output_schema", mcp.Description("JSON Schema for the answer")),
	}
}

// request fills in what the arguments say, with the tool's own defaults for the limits.
func (a loopArgs) request(iterations, seconds int) (session.Request, error) {
	if a.MaxCostUSD != nil && *a.MaxCostUSD <= 0 {
		return session.Request{}, errors.New("max_cost_usd must be above 0")
	}
	schema := *cmp.Or(a.OutputSchema, new(json.RawMessage))
	// Some hosts send an object as a string.
	if quoted, err := jsonx.Lenient[string](schema); err == nil {
		schema = append(json.RawMessage{}, quoted...)
	}
	defaults := session.Limits{MaxIterations: iterations, Timeout: time.Duration(seconds) * time.Second}
	iterations, errIterations := within("max_iterations", a.MaxIterations, 0, 1, maxIterations)
	seconds, errSeconds := within("timeout_seconds", a.Timeout, 0, 1, maxSeconds)
	return session.Request{
		Mode: a.Mode, Backend: a.Backend, Model: a.Model, Agent: a.Agent, Verify: a.Verify, OutputSchema: schema,
		Limits: session.Limits{MaxIterations: iterations, Timeout: time.Duration(seconds) * time.Second, MaxCostUSD: *cmp.Or(a.MaxCostUSD, new(0.0))}, Defaults: defaults,
	}, errors.Join(errIterations, errSeconds)
}
