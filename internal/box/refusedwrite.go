package box

import (
	"io"
	"regexp"
	"strings"
)

// refusedWrite is how programs report EROFS, unlike source code that merely mentions it.
var refusedWrite = regexp.MustCompile(`(?im): read-only file system\r?$|\] read-only file system|` +
	`EROFS: read-only|read-only file system \(os error`)

// mentionsReadOnly is the quick test that comes first.
func mentionsReadOnly(output string) bool { return strings.Contains(output, "ead-only file system") }

// renameAdvice is for a mirror on a rootless engine, whose overlay cannot rename a directory that the project has.
const renameAdvice = "If that was a rename of a directory, use mv, which copies it where it must, and then git add."

func mentionsRefusedRename(output string) bool { return strings.Contains(output, "ross-device link") }

// explainRefusedWrite tells the caller that the mode refused a write, and returns what to tell the delegate.
// Programs that fail for this reason rarely say what to do about it.
func (s *Sandbox) explainRefusedWrite() string {
	if s.Writable() {
		return "Only /tmp, $HOME and the working directory are writable."
	}
	s.notices.notify("The delegate tried to write where the sandbox is read-only, and was refused. " +
		`If the task needs to write, as many builds and tests do, use mode "staged".`)
	return "The sandbox is read-only, except for /tmp and $HOME. " +
		"Do not retry: work on a copy in /tmp, or say in your answer that the task needs mode staged."
}

// A refusalDetector notices a refused write in the output that it passes on.
type refusalDetector struct {
	to      io.Writer
	noticed bool
}

func (d *refusalDetector) Write(p []byte) (int, error) {
	d.noticed = d.noticed || mentionsReadOnly(string(p))
	return d.to.Write(p)
}
