package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// The server has the race detector, and exits with an error if that finds anything.
func TestRandomMixLosesNothing(t *testing.T) {
	const sessions, steps = 50, 400
	u, dir := newUser(t, func(ctx context.Context, r Request) Reply {
		time.Sleep(30 * time.Millisecond)
		return puppet(ctx, r)
	}).with("DELEGATE_MAX_CONCURRENCY=6", "GORACE=halt_on_error=1"), Dir(t, nil)
	u.program = t.TempDir() + "/paddock"
	Host(t, "", "go", "build", "-race", "-o", u.program, "../../cmd/paddock")
	start := func() *host { return u.serve("--toolsets", "delegate,sessions,runs") }
	h, r := start(), rand.New(rand.NewPCG(1, 1))
	var ids []string
	steers, accepted := map[string][]string{}, map[string]int{}
	try := func(tool string, a args) bool {
		text, refused, err := h.try(t.Context(), tool, a)
		if Check(t, err); refused && !strings.Contains(text, "running") && !strings.Contains(text, "no open question") {
			t.Errorf("%s: %s", tool, text)
		} else if !refused {
			accepted[tool]++
		}
		return !refused
	}
	prompt := func() string {
		return []string{"ask", "ask", "say done", "sleep 0.2", "date > f; sleep 0.1"}[r.IntN(5)]
	}
	answer := func(s snapshot) {
		for _, question := range s.Questions {
			try("answer", args{"sessionId": s.SessionID, "requestId": question.ID, "value": "a"})
		}
	}
	for step := range steps {
		if step%(steps/sessions) == 0 {
			ids = append(ids, fmt.Sprint("s", len(ids)))
			try("spawn", args{"id": ids[len(ids)-1], "prompt": prompt(), "cwd": dir, "mode": []string{"read-only", "staged"}[r.IntN(2)]})
		}
		switch id, roll := ids[max(len(ids)-1-r.IntN(8), 0)], r.IntN(100); {
		case roll < 30:
			if message := fmt.Sprintf("say steer %d.", step); try("steer", args{"sessionId": id, "message": message}) {
				steers[id] = append(steers[id], message)
			}
		case roll < 65:
			answer(h.status(id))
			time.Sleep(100 * time.Millisecond)
		case roll < 73:
			try("abort", args{"sessionId": id})
		case roll < 98:
			try("follow_up", args{"sessionId": id, "prompt": prompt()})
		default:
			h.kill()
			h, accepted["kill"] = start(), accepted["kill"]+1
		}
	}
	for _, id := range ids {
		for s := h.wait(id)[0]; s.State == "running"; s = h.wait(id)[0] {
			answer(s)
		}
		h.call("follow_up", args{"sessionId": id, "prompt": "say the end"})
	}
	for _, id := range ids {
		Equal(t, h.wait(id)[0].State, "done")
	}

	heard := map[string][]string{}
	rows := decode[[]struct {
		ID        int
		SessionID string `json:"session_id"`
	}](t, h.call("list_recent_delegations", args{"limit": 1000}))
	for i := range rows {
		row := rows[len(rows)-1-i]
		events := h.events(fmt.Sprint(row.ID)).Events
		Contains(t, "run_completed run_failed", events[len(events)-1].Type)
		text, _, _ := h.try(t.Context(), "get_delegation_transcript", args{"delegation_id": row.ID, "limit": 1000})
		if strings.HasPrefix(text, "[") {
			for _, message := range decode[[]model.Message](t, text) {
				if strings.HasPrefix(string(message.Content), "say steer") {
					heard[row.SessionID] = append(heard[row.SessionID], string(message.Content))
				}
			}
		}
	}
	Equal(t, heard, steers)
	for _, kind := range []string{"steer", "answer", "abort", "follow_up", "kill"} {
		Equal(t, accepted[kind] > 0, true)
	}
	t.Log(accepted)
	Check(t, h.stdin.Close())
	Equal(t, Must(h.process.Process.Wait())(t).ExitCode(), 0)
	// A container whose start was under way at a kill appears only later, and goes with the next sweep.
	u.ok("exec", "--cd", dir, "true")
	Equal(t, u.leftovers(), nil)
}
