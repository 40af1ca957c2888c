package checks

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

var (
	editingTool = text.Pattern(`(?i)write|edit|patch|file_?change`)
	// editingCommand puts text of the delegate's own into the files that follow it on its line.
	editingCommand = text.Pattern(`(?m)(?:\b(?:sed|perl)\s+(?:-\w+\s+)*-\w*i|\b(?:echo|printf|cat)\b[^|&;>\n]*>|\btee\b|` +
		`\*\*\* (?:Update|Add) File:)((?:'[^']*'|"[^"]*"|[^|&;\n])*)`)
	// pathArgument is how a tool's arguments name the file that it changes.
	pathArgument = text.Pattern(`"(?:file_?)?(?i:path|file|filename)"\s*:\s*"([^"]*)"`)
)

// Handiwork remembers which files a delegate has written itself, and not by running a program. The zero value is ready.
type Handiwork struct{ paths []string }

// Note takes one of its tool calls. Command is set if that ran a shell.
func (h *Handiwork) Note(tool, arguments, command string) {
	if command == "" && editingTool().MatchString(tool) {
		for _, found := range pathArgument().FindAllStringSubmatch(arguments, -1) {
			h.paths = append(h.paths, path.Clean(found[1]))
		}
	}
	for _, found := range editingCommand().FindAllStringSubmatch(command, -1) {
		for name := range strings.FieldsSeq(found[1]) {
			h.paths = append(h.paths, path.Clean(strings.Trim(name, `"'>`)))
		}
	}
}

// Has reports whether the delegate may have written a file itself. A call may have named that from any directory.
func (h Handiwork) Has(file string) bool {
	return slices.ContainsFunc(h.paths, func(named string) bool {
		isMatch, _ := path.Match(named, file)
		return isMatch || strings.HasSuffix("/"+named, "/"+file) || strings.HasSuffix(file, "/"+named)
	})
}
