package box

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/paddock/paddock/internal/box/workspace"
)

var lineNumber = regexp.MustCompile(`(?m)^\d+\t`)

// Guidance returns the project's instructions for agents, from AGENTS.md or else CLAUDE.md, or "" if it has none.
// The file is read in the sandbox, so a link to a hidden file or out of the project gives nothing.
func (s *Sandbox) Guidance(ctx context.Context) (string, error) {
	if s.config.Scratch != nil {
		return "", nil
	}
	for _, name := range []string{"AGENTS.md", "agents.md", "CLAUDE.md", "claude.md"} {
		// Without such a file, nothing need wait for the container.
		if _, err := os.Lstat(filepath.Join(s.config.Dir, name)); err != nil {
			continue
		}
		content, err := s.ReadFile(ctx, name, 0, 0)
		if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return "", errors.Join(err, context.Cause(ctx))
		}
		if err == nil && lineNumber.MatchString(content) && content != "1\t"+workspace.Placeholder {
			return "The project's " + name + " says:\n" + strings.TrimSpace(lineNumber.ReplaceAllString(content, "")), nil
		}
	}
	return "", nil
}
