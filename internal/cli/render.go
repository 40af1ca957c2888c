package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// progressLine is what `run` shows of an event, if anything.
func progressLine(event store.Event) string {
	switch data := event.Data; {
	case event.Type == store.ToolStarted || event.Type == store.CommandStarted:
		return "→ " + session.Call(data)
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

// logEntry is what `logs` shows of an event, if anything.
func logEntry(event store.Event) string {
	switch data := event.Data; event.Type {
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
	default:
		if data.Steer != "" {
			return "steer: " + data.Steer
		}
		if data.Network != nil {
			return "network: " + cmp.Or(data.Network.Reason, "allowed "+data.Network.Host)
		}
		if data.Notice != "" {
			return "notice: " + data.Notice
		}
		return strings.TrimSpace(progressLine(event))
	}
}

func summaryLine(row store.Delegation) string {
	parts := []string{string(row.Status), elapsed(row)}
	if row.Iterations != nil {
		parts = append(parts, text.Count(*row.Iterations, "turn"))
	}
	if tokens := session.Tokens(row); tokens != "" {
		parts = append(parts, "tokens: "+tokens)
	}
	if row.SessionID != "" {
		parts = append(parts, "session "+row.SessionID)
	}
	return strings.Join(parts, " · ")
}

func elapsed(row store.Delegation) string {
	var duration time.Duration
	if row.DurationSeconds != nil {
		duration = time.Duration(*row.DurationSeconds * float64(time.Second))
	} else if started, err := time.Parse(time.RFC3339, row.StartedAt); err == nil && row.Owner != "" {
		duration = time.Since(started)
	} else {
		return "-"
	}
	return duration.Round(100 * time.Millisecond).String()
}

// localTime formats a stored time, or leaves one that is in no known format.
func localTime(timestamp, layout string) string {
	if t, err := time.Parse(time.RFC3339, timestamp); err == nil {
		return t.Local().Format(layout)
	}
	return cmp.Or(timestamp, "-")
}

// indent lines up the later lines of s under its first.
func indent(s string, width int) string {
	return strings.ReplaceAll(strings.TrimRight(s, "\n"), "\n", "\n"+strings.Repeat(" ", width))
}
