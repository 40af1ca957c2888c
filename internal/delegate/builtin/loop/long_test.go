package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// stepTool counts how often it ran with each argument.
func stepTool(runs map[string]int, output string) []Tool {
	return []Tool{{Name: "step", Parameters: []byte(`{"type":"object"}`), Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		runs[string(arguments)]++
		return string(arguments) + output, nil
	}}}
}

func TestThreeHundredTurnsInASmallWindow(t *testing.T) {
	const window, turns = 8192, 300
	for _, known := range []int{window, 0} {
		turn, refused, summaries := 0, 0, 0
		task, server := newTask(t, nil, func(ctx context.Context, r Request) (reply Reply) {
			tokens := len(r.Body) * 2 / 7
			switch {
			case tokens > window:
				refused++
				return Reply{Status: 400, Body: `{"error":{"message":"the request exceeds the available context size"}}`}
			case len(r.Tools) == 0:
				summaries++
				reply.Text = fmt.Sprintf("notes up to turn %d", turn)
			case turn == turns:
				reply.Text = "done"
			default:
				turn++
				reply = Bash(fmt.Sprintf("seq %d %d", turn, turn+turn%7*turn%11*150))(ctx, r)
			}
			reply.PromptTokens = tokens
			return reply
		})
		task.Backend.ContextTokens = known
		task.Steer = func(bool) []string { return map[int][]string{5: {"a steer"}}[turn] }
		task.Observe = func(event report.Step, _ report.Usage) {
			if event.Message != nil {
				task.History = append(task.History, event.Message)
			}
		}
		result := Must(Run(t.Context(), task))(t)
		Equal(t, fmt.Sprint(result.Answer, result.Iterations, known > 0 && refused > 0, refused < 4), fmt.Sprint("done", turns+1, false, true))
		Equal(t, result.Usage.CompletionTokens, 10*(turns+1+summaries))

		// Each request starts with the one before, byte for byte, unless a compaction came between.
		var previous string
		breaks := 0
		for _, r := range server.Requests() {
			if len(r.Tools) > 0 {
				messages, _, _ := strings.Cut(string(r.Body), `],"model"`)
				if !strings.HasPrefix(messages, previous) {
					breaks++
				}
				previous = messages
			}
		}
		Equal(t, breaks, summaries)
		Contains(t, previous, "the task", "a steer", "notes up to turn")

		task.Prompt, task.Backend.ContextTokens = "and then?", 2*window
		Must(Run(t.Context(), task))(t)
		Contains(t, string(server.Requests()[len(server.Requests())-1].Body), previous)
	}
}

func TestFlakyEndpoint(t *testing.T) {
	var delegations sync.WaitGroup
	for seed := range uint64(100) {
		delegations.Go(func() {
			var mu sync.Mutex
			random, runs := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
			steps := Steps(Call("step", `{"n":1}`), Call("step", `{"n":2}`), Call("step", `{"n":3}`), Say("done"))
			server := Start(func(ctx context.Context, r Request) Reply {
				mu.Lock()
				defer mu.Unlock()
				reply := steps(ctx, r)
				// A whole call, but no end of the reply.
				begun := Events(`{"choices":[{"delta":` + string(jsonx.Raw(model.Message{ToolCalls: reply.Calls})) + `}]}`)
				if random.Float64() >= 0.3 {
					return reply
				}
				return []Reply{{Status: 429, Header: http.Header{"Retry-After": {"1"}}}, {Status: 500}, {Status: 200, Body: begun}, {Status: 200, Body: begun, Stall: true}}[random.IntN(4)]
			})
			defer server.Close()
			result, err := Run(t.Context(), Task{Prompt: "go", Extra: stepTool(runs, ""), Backend: model.Backend{BaseURL: server.URL, IdleTimeout: time.Second}})
			Equal(t, fmt.Sprint(result.Answer, err, runs), `done<nil> map[{"n":1}:1 {"n":2}:1 {"n":3}:1]`)
		})
	}
	delegations.Wait()
}

func TestSilentTruncationIsToldAndMended(t *testing.T) {
	turn := 0
	server := Start(func(ctx context.Context, r Request) (reply Reply) {
		tokens := len(r.Body) / 4
		switch {
		case tokens > 4096:
			return Reply{Text: "What would you like me to do?", PromptTokens: 2050}
		case len(r.Tools) == 0, turn == 12:
			return Reply{Text: "done", PromptTokens: tokens}
		}
		turn++
		reply = Call("step", fmt.Sprintf(`{"n":%d}`, turn))(ctx, r)
		reply.PromptTokens = tokens
		return reply
	})
	defer server.Close()
	var notices []string
	result := Must(Run(t.Context(), Task{Prompt: "go", Extra: stepTool(map[string]int{}, strings.Repeat(" word", 500)), Backend: model.Backend{BaseURL: server.URL}, Observe: func(event report.Step, _ report.Usage) {
		if event.Kind == report.Noticed {
			notices = append(notices, event.Text)
		}
	}}))(t)
	Equal(t, fmt.Sprint(result.Answer, turn, len(notices)), "done12 1")
	Contains(t, notices[0], "OLLAMA_CONTEXT_LENGTH")
}

func TestTaskThatAloneOverflows(t *testing.T) {
	server := Start(Raw(400, "prompt is too long"))
	defer server.Close()
	_, err := Run(t.Context(), Task{Prompt: "go", Backend: model.Backend{BaseURL: server.URL}})
	Fails(t, err, "the task alone fills")
	Equal(t, len(server.Requests()), 1)
}
