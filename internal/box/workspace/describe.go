package workspace

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// Describe says in a few lines, for a system prompt, where the delegate is and what it may do.
// It may be called at any time.
func (w *Workspace) Describe() string {
	dir := workdir.Inside(w.asked.Dir)
	if w.asked.Scratch != nil {
		return describeScratch(dir, w.asked.Scratch)
	}
	p := w.asked.Policy
	lines := []string{
		fmt.Sprintf("You are in a Linux sandbox. The working directory is %s. Secret files are hidden.", dir),
		describeMode(p.Mode),
	}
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
	if p.Mode != policy.ReadOnly {
		add("Do not change: %s.", protected)
	}
	add("You can also read: %s.", mounted)
	lines = append(lines, describeServices(p.Services)...)
	add("The only outside hosts that you can reach, on ports 80 and 443 unless another is given, are: %s.", p.Allow)
	installs := p.Packages && p.Mode != policy.ReadOnly
	if installs {
		lines = append(lines, "The project's package managers can download from their registries. To change a dependency, "+
			"use the project's own tool, so that its manifest and its lock file change: the check installs from those.")
	}
	if len(p.Allow) == 0 && len(p.Services) == 0 && !installs {
		lines = append(lines, "There is no network.")
	} else if len(p.Allow) == 0 {
		lines = append(lines, "There is no other network.")
	}
	if w.project.Partial {
		lines = append(lines, "This is part of a larger repository, whose other files and git history you cannot see.")
	}
	return strings.Join(lines, "\n")
}

// describeServices leaves out their variables, which may be passwords that the provider need not see.
func describeServices(services map[string]policy.Service) (lines []string) {
	taken := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		service := services[name]
		at := fmt.Sprintf("%s:%d", name, service.Port)
		if !taken[service.Port] {
			at += fmt.Sprintf(" and localhost:%d", service.Port)
		}
		taken[service.Port] = true
		lines = append(lines, fmt.Sprintf("The service %s (%s) is already running, with fresh data, at %s.",
			name, text.Line(service.Image, 100), at))
	}
	return lines
}

func describeMode(mode policy.Mode) string {
	switch mode {
	case policy.Staged:
		return "You can change its files. Your changes stay private until the caller reviews and applies them; " +
			"changes to .git, CI and editor settings are never applied."
	case policy.ReadWrite:
		return "You change its real files, except .git, CI and editor settings. " +
			"Git can only read, so there is no commit or stash. Every process ends with the call that started it."
	}
	return "The working directory is read-only. You can write to /tmp and $HOME."
}

func describeScratch(dir string, asked *Scratch) string {
	network := "There is no network."
	if asked.Reach != nil {
		network = "Some hosts can be reached, over HTTP and HTTPS only."
	}
	return fmt.Sprintf("You are in a Linux container, and can change its files. The working directory is %s. %s", dir, network)
}
