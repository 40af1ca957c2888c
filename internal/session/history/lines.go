package history

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// ProgressLine is what `run` shows of an event, if anything.
func ProgressLine(event store.Event) string { return ofTry(event, progressLine(event)) }

// LogEntry is what a log shows of an event, if anything. It may have several lines.
func LogEntry(event store.Event) string { return ofTry(event, logEntry(event)) }

func progressLine(event store.Event) string {
	data := event.Data
	switch {
	case StartsCall(event):
		return "→ " + Call(data)
	case data.Repair != "":
		first, _, _ := strings.Cut(data.Repair, "\n")
		return fmt.Sprintf("repair %d: %s", data.TryState.Repairs, text.Line(strings.TrimSuffix(first, ":"), 200))
	case data.TryState != nil:
		return TryLine(*data.TryState)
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
		return strings.Join(append([]string{"asks: " + data.Question.Title}, data.Question.Options...), "\n- ")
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
