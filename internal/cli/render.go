package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// progressLine is what `run` shows of an event, if anything.
func progressLine(event store.Event) string {
	data := event.Data
	switch {
	case history.StartsCall(event):
		return "→ " + history.Call(data)
	case data.Repair != "":
		first, _, _ := strings.Cut(data.Repair, "\n")
		return fmt.Sprintf("repair %d: %s", data.TryState.Repairs, text.Line(strings.TrimSuffix(first, ":"), 200))
	case data.TryState != nil:
		return history.TryLine(*data.TryState)
	case data.RequestError != "":
		return "  " + text.Line(data.RequestError, 200)
	case data.Compacted:
		return "  compacted the conversation"
	case data.IsError:
		return "  " + text.Line(data.Output, 200)
	case data.ExitCode != nil && *data.ExitCode != 0:
		return fmt.Sprintf("  exit code %d", *data.ExitCode)
	}
	return ""
}

// ofTry says which of several tries a line is about.
func ofTry(event store.Event, line string) string {
	namesItself := event.Data.TryState != nil && event.Data.Repair == ""
	if line == "" || event.Data.Try == 0 || namesItself {
		return line
	}
	return fmt.Sprintf("[%d] %s", event.Data.Try, line)
}

// logEntry is what `logs` shows of an event, if anything.
func logEntry(event store.Event) string {
	data := event.Data
	switch event.Type {
	case store.RunStarted:
		return "task: " + data.Prompt
	case store.AgentMessage:
		return data.Text
	case store.Reasoning:
		return "thinking: " + data.Text
	case store.ToolStarted, store.CommandStarted:
		return progressLine(event)
	case store.ToolFinished, store.CommandFinished:
		return "← " + data.Output
	case store.ArtifactAdded, store.TodoUpdated:
		return fmt.Sprintf("%s %s %s", event.Type, data.Name, text.Clip(string(data.Items), 2000))
	case store.QuestionAsked, store.AuthAsked:
		return "asks: " + data.Question.Title
	case store.FileChanged:
		return data.Change + " " + data.Path
	case store.RunCompleted:
		return "completed"
	case store.RunFailed, store.RunRejected:
		return "failed: " + data.Message
	}
	switch {
	case data.Repair != "":
		return fmt.Sprintf("repair %d: %s", data.TryState.Repairs, data.Repair)
	case data.Steer != "":
		return "steer: " + data.Steer
	case data.Network != nil:
		return "network: " + cmp.Or(data.Network.Reason, "allowed "+data.Network.Host)
	case data.Notice != "":
		return "notice: " + data.Notice
	}
	return strings.TrimSpace(progressLine(event))
}

// summaryLine gives a delegation's status, time, turns and cost.
func summaryLine(row store.Delegation) string {
	parts := []string{string(row.Status), elapsed(row)}
	if row.Iterations != nil {
		parts = append(parts, text.Count(*row.Iterations, "turn"))
	}
	if tokens := history.Tokens(row); tokens != "" {
		parts = append(parts, "tokens: "+tokens)
	}
	if row.SessionID != "" {
		parts = append(parts, "session "+row.SessionID)
	}
	return strings.Join(parts, " · ")
}

// elapsed is how long a delegation took, or has taken so far.
func elapsed(row store.Delegation) string {
	const precision = 100 * time.Millisecond
	if row.DurationSeconds != nil {
		return time.Duration(*row.DurationSeconds * float64(time.Second)).Round(precision).String()
	}
	started, err := time.Parse(time.RFC3339, row.StartedAt)
	if err != nil || row.Owner == "" {
		return "-"
	}
	return time.Since(started).Round(precision).String()
}

// localTime formats a stored time, or leaves one that is in no known format.
func localTime(timestamp, layout string) string {
	if t, err := time.Parse(time.RFC3339, timestamp); err == nil {
		return t.Local().Format(layout)
	}
	return cmp.Or(timestamp, "-")
}
