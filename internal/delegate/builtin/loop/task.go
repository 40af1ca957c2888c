package loop

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
)

// Task is one prompt to work to its end.
type Task struct {
	Prompt  string
	Backend model.Backend
	// Pictures go with the prompt.
	Pictures []model.Picture
	// Sandbox is nil for a single completion with no tools.
	Sandbox Sandbox
	// Tools names the tools that the model gets. Nil is all that the sandbox offers.
	Tools []string
	// Instructions is added to the system prompt.
	Instructions string
	// History holds the messages of earlier steps, to continue their conversation. It may end anywhere.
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
	// Observe, if set, is told each step in order, with what the task has used so far.
	// Calls finish in the order in which they start.
	Observe func(report.Step, report.Usage)
	// Supervisor may be nil.
	Supervisor Supervisor
	// Log, if set, is told of retries.
	Log *slog.Logger
}

// Supervisor checks a task's work, and knows of other tasks that share its budget.
type Supervisor interface {
	// News returns something to tell the model with its next result, or "".
	News() string
	// Review is called with each answer. If it returns a message, the model gets that and goes on.
	Review(ctx context.Context) string
	// SpentElsewhere is a cost that counts towards MaxCostUSD.
	SpentElsewhere() float64
	// Overtime is given the work's context once that has ended. If the time is up, it returns one in which to ask the model
	// for a last report, and else nil.
	Overtime(ended context.Context) (context.Context, context.CancelFunc)
}

// unsupervised is the Supervisor of a task that has none.
type unsupervised struct{}

func (unsupervised) News() string                  { return "" }
func (unsupervised) Review(context.Context) string { return "" }
func (unsupervised) SpentElsewhere() float64       { return 0 }

func (unsupervised) Overtime(context.Context) (context.Context, context.CancelFunc) { return nil, nil }

// Tool is a tool of the caller's own.
type Tool struct {
	Name, Description string
	// Parameters is a JSON Schema.
	Parameters json.RawMessage
	Run        func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Sandbox is where tools run. What a method returns, an error too, is shown to the model.
// Only a fatalError ends the task.
type Sandbox interface {
	Describe() string
	ReadFile(ctx context.Context, path string, offset, limit int) (string, error)
	ListDir(ctx context.Context, path string) (string, error)
	FindFiles(ctx context.Context, pattern, path string) (string, error)
	Grep(ctx context.Context, pattern, path, glob string) (string, error)
	Shell(ctx context.Context, script string, timeout time.Duration) (report string, exitCode int, err error)
	Background(ctx context.Context, script string, timeout time.Duration) (string, error)
}

// editor is a Sandbox that may also let the model write, with two more tools.
type editor interface {
	Writable() bool
	WriteFile(ctx context.Context, path, content string) (string, error)
	EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error)
}

// browser is a Sandbox that may also reach some hosts, with one more tool.
type browser interface {
	Online() bool
	Fetch(ctx context.Context, url string) (string, error)
}

// guide is a Sandbox whose project may have instructions for agents.
type guide interface {
	Guidance(ctx context.Context) (string, error)
}

// folderGuide is a Sandbox whose project may have further instructions in its folders.
type folderGuide interface {
	GuidanceFor(ctx context.Context, path string) ([]string, error)
}

// sizedShell is a Sandbox that cuts a command's output to a size, and keeps the rest in a file.
type sizedShell interface {
	ShellWithin(ctx context.Context, script string, timeout time.Duration, room int) (report string, exitCode int, err error)
}

// viewer is a Sandbox whose pictures the model can see.
type viewer interface {
	ReadBytes(ctx context.Context, path string) ([]byte, error)
}

// jobWatcher is a Sandbox that can tell whether commands still run in the background.
type jobWatcher interface {
	WatchJobs(ctx context.Context, watch time.Duration) (running, busy bool, err error)
}

// fatalError is an error of a tool that can say that no later call will work.
type fatalError interface {
	error
	Fatal() bool
}
