// Package agent is Paddock's own delegate: a loop that lets a model work on a task with a sandbox's tools.
package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
)

// Backend is a model on an OpenAI-compatible endpoint.
type Backend struct {
	// BaseURL usually ends in /v1.
	BaseURL, Model, APIKey string
	Headers                map[string]string
	// ExtraBody is added to each request, for parameters such as temperature.
	ExtraBody map[string]json.RawMessage
	// Price is used when the provider reports no cost. With neither, the cost is unknown.
	Price *Price
	// ContextTokens is the model's window. With zero, the conversation is compacted only once it has overflowed.
	ContextTokens int
	// Responses selects OpenAI's Responses API in place of chat completions.
	Responses bool
	// Effort is the reasoning effort, such as "low". Empty leaves it to the provider.
	Effort string
	// NoStream asks for each reply in one piece.
	NoStream bool
	// CachePoints marks the prompt for caching, as Anthropic's models need.
	CachePoints bool
	// IdleTimeout repeats a request of which no byte has come for that long. Zero is five minutes.
	IdleTimeout time.Duration
}

// Price is in US dollars for a million tokens.
type Price struct{ Input, CachedInput, Output float64 }

// Sandbox is where tools run; *sandbox.Sandbox is one. What a method returns, an error too, is shown
// to the model. Only an error with a method "Fatal() bool" that returns true ends the task.
type Sandbox interface {
	Describe() string
	ReadFile(ctx context.Context, path string, offset, limit int) (string, error)
	ListDir(ctx context.Context, path string) (string, error)
	FindFiles(ctx context.Context, pattern, path string) (string, error)
	Grep(ctx context.Context, pattern, path, glob string) (string, error)
	Shell(ctx context.Context, script string, timeout time.Duration) (report string, exitCode int, err error)
	Background(ctx context.Context, script string, timeout time.Duration) (string, error)
}

// Editor is a Sandbox that may also let the model write, with two more tools.
type Editor interface {
	Sandbox
	Writable() bool
	WriteFile(ctx context.Context, path, content string) (string, error)
	EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error)
}

// Browser is a Sandbox that may also reach some hosts, with one more tool.
type Browser interface {
	Sandbox
	Online() bool
	Fetch(ctx context.Context, url string) (string, error)
}

// Guide is a Sandbox whose project may have instructions for agents.
type Guide interface {
	Sandbox
	Guidance(ctx context.Context) (string, error)
}

// Task is one prompt to work to its end.
type Task struct {
	Prompt  string
	Backend Backend
	// Sandbox is nil for a single completion with no tools.
	Sandbox Sandbox
	// Tools names the tools that the model gets. Nil is all that the sandbox offers.
	Tools []string
	// Instructions is added to the system prompt.
	Instructions string
	// History holds the messages of earlier events, to continue their conversation. It may end anywhere.
	History []json.RawMessage
	// Extra holds further tools, which run wherever their functions do.
	Extra []Tool
	// Steer, if set, is asked for the caller's new messages before each turn, and with last
	// before the task would end. If it has any then, the task goes on.
	Steer func(last bool) []string
	// Ask, if set, gives the model a tool with which to ask the caller.
	Ask func(ctx context.Context, question string, options []string) (answer string, err error)
	// OutputSchema, if set, is a JSON Schema that the final answer must fit.
	OutputSchema json.RawMessage
	// MaxIterations bounds the model's turns. Zero is no bound.
	MaxIterations int
	// MaxCostUSD stops the task before the first request after it has cost that much. Zero is no bound.
	MaxCostUSD float64
	// Observe, if set, is told each step, in order.
	Observe func(Event)
}

// Tool is a tool of the caller's own.
type Tool struct {
	Name, Description string
	// Parameters is a JSON Schema.
	Parameters json.RawMessage
	Run        func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Result is what a task came to.
type Result struct {
	// Answer is the final answer. Beside an error it is what had been learned so far.
	Answer string
	// Structured is the answer as JSON, if the task had an OutputSchema.
	Structured json.RawMessage
	Iterations int
	// MalformedCalls counts the tool calls that could not be read, named no tool or had wrong arguments.
	MalformedCalls int
	Usage          Usage
}

// Usage sums what a task's requests used. Cached tokens are part of the prompt's.
type Usage struct {
	PromptTokens, CachedTokens, CompletionTokens int
	// Reported is false if the provider never counted tokens.
	Reported bool
	// CostUSD is nil if the cost of any request is unknown.
	CostUSD *float64
}

// These are matched by the error of a task that ended for that reason.
var (
	ErrMaxIterations = report.ErrMaxIterations
	ErrMaxCost       = report.ErrMaxCost
	ErrRepetition    = report.ErrRepetition
	ErrOutputSchema  = report.ErrOutputSchema
	// ErrEndpoint is a failure of the model's endpoint or its settings, for which the model is not to blame.
	ErrEndpoint = report.ErrEndpoint
)

// EventKind says what an Event reports.
type EventKind int

// The kinds of event. Later releases may add more.
const (
	// Prompted is a message that no model or tool wrote, such as the prompt or a steer.
	Prompted EventKind = iota + 1
	// Replied is a turn of the model.
	Replied
	// ToolStarted and ToolFinished enclose a tool call. Calls finish in the order in which they start.
	ToolStarted
	ToolFinished
	// Compacted replaces the older part of the conversation by a summary.
	Compacted
	// RequestFailed is an attempt that brought no usable reply. Another may follow.
	RequestFailed
	// Noticed is something that the user should know.
	Noticed
)

// Event is one step of a task.
type Event struct {
	Kind EventKind
	// Message is what the step added to the conversation, if anything, as an OpenAI-style message.
	Message json.RawMessage
	// Text is the prompt, the model's words, the tool's result, or what happened.
	Text      string
	Reasoning string
	// Usage is the task's total so far.
	Usage Usage

	// The rest describes a tool call.
	CallID, Tool, Arguments string
	// Command and ExitCode are those of run_bash.
	Command  string
	ExitCode *int
	Failed   bool
	Duration time.Duration
}
