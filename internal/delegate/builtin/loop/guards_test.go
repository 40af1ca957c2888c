package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestRepetition(t *testing.T) {
	for length := 1; length <= 6; length++ {
		task, server := newTask(t, nil, func(ctx context.Context, r Request) Reply { return Bash(fmt.Sprint("echo ", r.Turn()%length))(ctx, r) })
		result, err := Run(t.Context(), task)
		Equal(t, errors.Is(err, report.ErrRepetition), true)
		Equal(t, result.Iterations, (stopAfter-1)*length+1)
		Equal(t, strings.Count(string(server.Requests()[result.Iterations-1].Body), "You have repeated"), 1)
	}
	task, _ := newTask(t, nil, Bash("echo more >> /tmp/log; cat /tmp/log"))
	task.MaxIterations = 3 * stopAfter
	_, err := Run(t.Context(), task)
	Equal(t, errors.Is(err, report.ErrMaxIterations), true)
}

func TestLimitsReturnWhatWasLearned(t *testing.T) {
	timeUp := errors.New("time is up")
	for _, want := range []error{report.ErrMaxIterations, report.ErrMaxCost, timeUp} {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		task, _ := newTask(t, Files{"f": "the fact"}, Steps(Bash("cat f"), func(ctx context.Context, r Request) Reply {
			cancel(timeUp)
			return Hang(ctx, r)
		}))
		task.Backend.Price = &price.Price{Rates: price.Rates{Input: 1e6}}
		task.MaxIterations, task.MaxCostUSD = map[error]int{report.ErrMaxIterations: 1}[want], map[error]float64{report.ErrMaxCost: 1}[want]
		result, err := Run(ctx, task)
		Equal(t, errors.Is(err, want), true)
		Contains(t, result.Answer, "cat f: the fact")
	}
}

// generous gives overtime.
type generous struct{ unsupervised }

func (generous) Overtime(ended context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(context.WithoutCancel(ended))
}

func TestAtALimitTheModelGetsALastTurnToReport(t *testing.T) {
	timeUp := errors.New("time is up")
	for _, want := range []error{report.ErrMaxIterations, timeUp} {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		task, server := newTask(t, nil, Steps(Bash("echo half"), Say("Half is left.")))
		task.MaxIterations = 1
		task.Supervisor = generous{}
		task.Observe = func(step report.Step, _ report.Usage) {
			if step.Kind == report.ToolStarted && errors.Is(want, timeUp) {
				cancel(timeUp)
			}
		}
		result, err := Run(ctx, task)
		Equal(t, errors.Is(err, want), true)
		Equal(t, fmt.Sprint(result.Answer, result.Iterations), "Half is left.1")
		Contains(t, server.Requests()[1].Last(), "what is left to do")
	}
}

func TestCostCapNeedsACost(t *testing.T) {
	task, _ := newTask(t, nil, Steps(Say("free?")))
	task.MaxCostUSD = 1
	_, err := Run(t.Context(), task)
	Fails(t, err, "pricing.json")

	// Failed attempts count, and end the retries.
	task, server := newTask(t, nil, Raw(200, `{"error":"again","usage":{"prompt_tokens":5,"cost":0.6}}`))
	task.MaxCostUSD = 1
	result, err := Run(t.Context(), task)
	Equal(t, fmt.Sprint(errors.Is(err, report.ErrMaxCost), *result.Usage.CostUSD, len(server.Requests())), "true 1.2 2")
}

// meeting is a sandbox whose reads return only once a second one has begun.
type meeting struct {
	Sandbox
	partner chan struct{}
	mu      sync.Mutex
	order   []string
}

func (m *meeting) done(what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.order = append(m.order, what)
}

func (m *meeting) ReadFile(_ context.Context, path string, _, _ int) (string, error) {
	select {
	case m.partner <- struct{}{}:
	case <-m.partner:
	case <-time.After(time.Minute):
		return "", errors.New("it ran alone")
	}
	m.done("read")
	return path, nil
}

func (m *meeting) Shell(_ context.Context, script string, _ time.Duration) (string, int, error) {
	m.done(script)
	return script, 0, nil
}

func TestReadsRunAtOnceAndWritesInOrder(t *testing.T) {
	task, server := newTask(t, nil, Steps(func(context.Context, Request) (reply Reply) {
		for _, word := range strings.Fields("a b X Y c d") {
			call := model.Function{Name: "read_file", Arguments: model.Arguments(`{"path":"` + word + `"}`)}
			if word < "a" {
				call = model.Function{Name: "run_bash", Arguments: model.Arguments(`{"command":"` + word + `"}`)}
			}
			reply.Calls = append(reply.Calls, model.ToolCall{Function: call})
		}
		return reply
	}, Say("done")))
	box := &meeting{Sandbox: task.Sandbox, partner: make(chan struct{})}
	task.Sandbox = box
	Must(Run(t.Context(), task))(t)
	results := ""
	for _, m := range server.Requests()[1].Messages[3:] {
		results += string(m.Content)
	}
	Equal(t, fmt.Sprint(box.order, results), "[read read X Y read read]abXYcd")
}

func TestOutputSchema(t *testing.T) {
	task, server := newTask(t, nil, Steps(Say("It is 3."), Say(`{"n":"3"}`), Say("Here:\n```json\n{\"n\": 3}\n```")))
	task.OutputSchema = []byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)
	Equal(t, string(Must(Run(t.Context(), task))(t).Structured), `{"n":3}`)
	Contains(t, string(server.Requests()[2].Body), "JSON Schema", "it is not JSON", "at '/n': got string, want integer")

	task.OutputSchema = []byte(`{"type":"array"}`)
	result, err := Run(t.Context(), task)
	Equal(t, fmt.Sprint(errors.Is(err, report.ErrOutputSchema), result.Iterations, result.Structured == nil), "true 3 true")

	for _, bad := range []string{`{"type":"thing"}`, `[]`, ``, `{"$ref":"file://` + Dir(t, Files{"s.json": "{}"}) + `/s.json"}`} {
		task.OutputSchema = []byte(bad)
		_, err = Run(t.Context(), task)
		Fails(t, err, "output_schema ")
	}
}

func TestProjectInstructionsComeThroughTheSandbox(t *testing.T) {
	const key = "sk-invented-0123456789"
	task, server := newTask(t, Files{".env": "hidden value", "CLAUDE.md": "\uFEFFUse tabs.\r\nBe brief.\r\n", "notes": key}, Steps(Bash("cat notes"), Say("done")))
	task.Backend.APIKey = key
	Check(t, os.Symlink(".env", task.Sandbox.(*sandbox.Sandbox).Dir()+"/AGENTS.md"))
	Must(Run(t.Context(), task))(t)
	Contains(t, string(server.Requests()[1].Body), `CLAUDE.md says:\nUse tabs.\nBe brief."`, "[redacted]")
	Lacks(t, string(server.Requests()[1].Body), "hidden value", key)
}

func TestPromptLeavesASmallModelRoom(t *testing.T) {
	task, server := newTask(t, nil, Say("done"))
	rules := policy.Default()
	rules.Mode, rules.Allow = policy.Staged, []string{"example.com"}
	box := Must(sandbox.Open(t.Context(), sandbox.Config{Dir: Dir(t, nil), Policy: rules}))(t)
	defer box.Close()
	task.Sandbox, task.Ask = box, func(context.Context, string, []string) (string, error) { return "", nil }
	Must(Run(t.Context(), task))(t)
	Equal(t, len(server.Requests()[0].Tools), 9)
	if tokens := len(server.Requests()[0].Body) / model.BytesPerToken; tokens >= 1500 {
		t.Errorf("the prompt and the tools may take %d tokens", tokens)
	}
}
