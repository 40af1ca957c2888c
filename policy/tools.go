package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var toolNames = []string{
	"read_file", "list_dir", "find_files", "grep", "run_bash", "write_file", "edit_file", "ask_caller", "fetch_content",
}

var toolAliases = map[string]string{
	"read":  "read_file",
	"ls":    "list_dir",
	"find":  "find_files",
	"bash":  "run_bash",
	"write": "write_file",
	"edit":  "edit_file",
}

// canonicalTools resolves aliases, and never returns nil, which would mean all tools.
func canonicalTools(names []string) ([]string, error) {
	tools := []string{}
	for _, given := range names {
		name := strings.ToLower(strings.TrimSpace(given))
		if alias, ok := toolAliases[name]; ok {
			name = alias
		}
		if !slices.Contains(toolNames, name) {
			return nil, fmt.Errorf("names the unknown tool %q; the nearest is %q", given, nearest(name, toolNames))
		}
		if !slices.Contains(tools, name) {
			tools = append(tools, name)
		}
	}
	return tools, nil
}

// setTools widens if it names a tool that an earlier list left out.
func setTools(p *Policy, f *file) (widens bool, _ error) {
	tools, err := canonicalTools(f.Tools)
	if err != nil {
		return false, err
	}
	isNew := func(tool string) bool { return !slices.Contains(p.Tools, tool) }
	widens = p.Tools != nil && slices.ContainsFunc(tools, isNew)
	p.Tools = tools
	return widens, nil
}

func showTools(p *Policy) string {
	if p.Tools == nil {
		return list(toolNames)
	}
	return list(p.Tools)
}

// Choose returns the policy for a call that asks for a mode and tools, which must lie within it.
// An empty mode and nil tools leave the policy's own.
func (p Policy) Choose(mode Mode, tools []string) (Policy, error) {
	if mode != "" {
		p.Mode = mode
	}
	if tools == nil {
		return p, p.Validate()
	}
	chosen, err := canonicalTools(tools)
	if err != nil {
		return p, fmt.Errorf("tools %w", err)
	}
	for _, tool := range chosen {
		switch {
		case p.Tools != nil && !slices.Contains(p.Tools, tool):
			return p, fmt.Errorf("the policy does not allow the tool %s; its tools (%s) are: %s",
				tool, p.origin("tools"), strings.Join(p.Tools, ", "))
		case p.Mode == ReadOnly && (tool == "write_file" || tool == "edit_file"):
			return p, fmt.Errorf(`the tool %s needs a mode that writes; ask for mode "staged"`, tool)
		case tool == "fetch_content" && len(p.Allow) == 0:
			return p, errors.New("the tool fetch_content needs a host in the policy's network.allow")
		}
	}
	p.Tools = chosen
	return p, p.Validate()
}
