package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

const (
	keptSteps   = 12
	stepBytes   = 300
	remarkBytes = 1500
)

// findings is what a task has learned, for when it ends without an answer. It costs no request, since time or money may be gone.
type findings struct {
	summary, said string
	steps         []string
	calls         int
}

func (f *findings) note(event Event) {
	switch event.Kind {
	case Replied:
		f.said = cmp.Or(event.Text, f.said)
	case Compacted:
		f.summary = event.Text
	case ToolFinished:
		step := fmt.Sprintf("- %s %s: %s", text.Line(event.Tool, 40), text.Line(cmp.Or(event.Command, event.Arguments), stepBytes/3), text.Line(event.Text, stepBytes))
		f.calls, f.steps = f.calls+1, append(slices.DeleteFunc(f.steps, func(s string) bool { return s == step }), step)
		f.steps = f.steps[max(len(f.steps)-keptSteps, 0):]
	}
}

func (f *findings) report() string {
	report := f.said
	if f.summary != "" {
		report += "\n\nThe delegate's earlier notes:\n" + text.Ends(f.summary, remarkBytes)
	}
	if f.calls > 0 {
		report += fmt.Sprintf("\n\nThe latest of %s, with the results:\n%s", text.Count(f.calls, "tool call"), strings.Join(f.steps, "\n"))
	}
	return strings.TrimSpace(report)
}
