package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/text"
)

const (
	keptSteps   = 12
	stepBytes   = 300
	remarkBytes = 1500
)

// findings is what a task has learned, for when it ends without an answer.
// It costs no request, since time or money may be gone.
type findings struct {
	summary, said string
	// latest describes the last calls, each only once.
	latest []string
	calls  int
}

func (f *findings) note(step report.Step) {
	switch step.Kind {
	case report.Replied:
		f.said = cmp.Or(step.Text, f.said)
	case report.Compacted:
		f.summary = step.Text
	case report.ToolFinished:
		f.noteCall(step)
	}
}

func (f *findings) noteCall(step report.Step) {
	arguments := text.Line(cmp.Or(step.Command, step.Arguments), stepBytes/3)
	line := fmt.Sprintf("- %s %s: %s", text.Line(step.Tool, 40), arguments, text.Line(step.Text, stepBytes))
	f.calls++
	f.latest = slices.DeleteFunc(f.latest, func(earlier string) bool { return earlier == line })
	f.latest = append(f.latest, line)
	if len(f.latest) > keptSteps {
		f.latest = f.latest[1:]
	}
}

func (f *findings) String() string {
	all := f.said
	if f.summary != "" {
		all += "\n\nThe delegate's earlier notes:\n" + text.Ends(f.summary, remarkBytes)
	}
	if f.calls > 0 {
		calls := text.Count(f.calls, "tool call")
		all += fmt.Sprintf("\n\nThe latest of %s, with the results:\n%s", calls, strings.Join(f.latest, "\n"))
	}
	return strings.TrimSpace(all)
}
