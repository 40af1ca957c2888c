package loop

import (
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
)

// guideHeading starts the first line of a file of instructions, which goes on with the file's path.
const guideHeading = "The project's "

// maxPaths bounds the words of a command that are taken for paths.
const maxPaths = 20

// newGuidance returns the instructions that govern a call's paths, and that the conversation does not have.
// So each is shown once, and once more after a compaction has dropped it.
func (l *loop) newGuidance(ctx context.Context, call report.Step) (guidance string) {
	box, hasFolders := l.task.Sandbox.(folderGuide)
	if !hasFolders {
		return ""
	}
	for _, path := range pathsOf(call) {
		guides, _ := box.GuidanceFor(ctx, path) // the next call reports a sandbox that is lost
		for _, guide := range guides {
			heading, _, _ := strings.Cut(guide, "\n")
			if !l.hasGuidance(heading) && !strings.Contains(guidance, heading) {
				guidance += "\n\n" + l.window.clip(l.client.Redact(guide), 2)
			}
		}
	}
	return guidance
}

func (l *loop) hasGuidance(heading string) bool {
	return slices.ContainsFunc(l.messages, func(m model.Message) bool {
		return (m.Role == "system" || m.Role == "tool") && strings.Contains(string(m.Content), "\n"+heading)
	})
}

// pathsOf returns what may be the paths that a call works on.
func pathsOf(call report.Step) []string {
	if call.Tool == bashTool {
		words := strings.FieldsFunc(call.Command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"=", r) })
		return words[:min(len(words), maxPaths)]
	}
	args, _ := decodeArguments[readArgs](readArguments([]byte(call.Arguments), []parameter{searchPath()}))
	if args.Path == "" {
		return nil
	}
	return []string{args.Path}
}
