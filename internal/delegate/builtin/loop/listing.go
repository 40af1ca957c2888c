package loop

import (
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
)

// maxListing is the size of a listing in bytes.
const maxListing = 1200

// listing returns the project's files for the first message, so that the model need not guess their names or language.
// Of a larger project it has only the top directory. It follows the task: in front of that, it distracts a very small model.
func (l *loop) listing(ctx context.Context) string {
	mayList := slices.ContainsFunc(l.tools, func(t tool) bool { return t.Name == "list_dir" || t.Name == "find_files" })
	isFirst := !slices.ContainsFunc(l.messages, func(m model.Message) bool { return m.Role == "user" })
	if l.task.Sandbox == nil || !mayList || !isFirst {
		return ""
	}
	room := min(maxListing, l.window.room(8))
	heading := "The files in the working directory:\n"
	names, err := l.task.Sandbox.FindFiles(ctx, "*", "")
	if err == nil && len(names) > room {
		heading = "The top of the working directory:\n"
		names, err = l.task.Sandbox.ListDir(ctx, "")
	}
	if err != nil {
		return "" // the model's own first call reports it
	}
	return "\n\n" + heading + strings.TrimSpace(cutList(l.client.Redact(names), room))
}
