package box

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// Describe says in a few lines, for a system prompt, where the delegate is and what it may do.
func (s *Sandbox) Describe() string {
	if s.scratch != nil {
		return fmt.Sprintf("You are in a Linux container, and can change its files. The working directory is %s. %s", s.Dir(),
			map[bool]string{false: "There is no network.", true: "Some hosts can be reached, over HTTP and HTTPS only."}[s.Online()])
	}
	p := s.config.Policy
	lines := []string{fmt.Sprintf("You are in a Linux sandbox. The working directory is %s. Secret files are hidden.", s.Dir()), map[policy.Mode]string{
		policy.ReadOnly:  "The working directory is read-only. You can write to /tmp and $HOME.",
		policy.Staged:    "You can change its files. Your changes stay private until the caller reviews and applies them; changes to .git, CI and editor settings are never applied.",
		policy.ReadWrite: "You change its real files, except .git, CI and editor settings. Every process ends with the call that started it.",
	}[p.Mode]}
	add := func(format string, items []string) {
		if len(items) > 0 {
			lines = append(lines, fmt.Sprintf(format, text.Line(strings.Join(items, ", "), 300)))
		}
	}
	var protected, mounted []string
	for _, pattern := range p.Protect {
		protected = append(protected, pattern.Glob)
	}
	for _, m := range p.Mounts {
		mounted = append(mounted, m.Target)
	}
	if s.Writable() {
		add("Do not change: %s.", protected)
	}
	add("You can also read: %s.", mounted)
	if add("The only hosts that you can reach, over HTTP and HTTPS, are: %s.", p.Allow); !s.Online() {
		lines = append(lines, "There is no network.")
	}
	if s.project.partial {
		lines = append(lines, "This is part of a larger repository, whose other files and git history you cannot see.")
	}
	return strings.Join(lines, "\n")
}
