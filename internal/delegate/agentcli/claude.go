package agentcli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

const claudeHome = wire.HomeDir + "/.claude"

var claude = vendor{
	version: "2.1.358", baseURL: "https://api.anthropic.com", models: "claude-*", conversation: claudeHome + "/projects",
	npmSpec: func(version, arch string) string { return "@anthropic-ai/claude-code-linux-" + arch + "@" + version },
	command: claudeCommand, parse: parseClaude,
	check: func(j *Job) error {
		switch {
		case j.Effort == "none" || j.Effort == "minimal":
			return fmt.Errorf("agent claude has no effort %q; use low or more", j.Effort)
		case j.ContextTokens != 0 && j.ContextTokens < 100_000:
			return errors.New("agent claude takes no --autocompact below 100k")
		}
		return nil
	},
}

// claudeTools names its own tools for Paddock's. It gets no other: no subagents, skills or web search.
var claudeTools = map[string]string{"read_file": "Read", "list_dir": "Glob", "find_files": "Glob", "grep": "Grep", "run_bash": "Bash", "write_file": "Write", "edit_file": "Edit"}

func claudeCommand(j *Job, instructions string) (box.Command, map[string]string) {
	var tools []string
	for ours, theirs := range claudeTools {
		if (j.Policy.Tools == nil || slices.Contains(j.Policy.Tools, ours)) && (j.sandbox.Writable() || theirs != "Write" && theirs != "Edit") {
			tools = append(tools, theirs)
		}
	}
	const file = claudeHome + "/instructions.md"
	args := []string{installDir + "/package/claude", "--print", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions", "--setting-sources=", "--strict-mcp-config",
		"--disable-slash-commands", "--tools=" + strings.Join(slices.Compact(slices.Sorted(slices.Values(tools))), ","), "--append-system-prompt-file=" + file}
	for flag, given := range map[string]bool{"--continue": j.resumes, "--model=" + j.Model: j.Model != "", "--effort=" + j.Effort: j.Effort != "", fmt.Sprint("--autocompact=", j.ContextTokens): j.ContextTokens != 0} {
		if given {
			args = append(args, flag)
		}
	}
	// A subscription's token goes with other headers than a key.
	credential := map[bool]string{false: "ANTHROPIC_API_KEY=", true: "CLAUDE_CODE_OAUTH_TOKEN="}[j.broker.OAuth()] + placeholder
	timeout := j.Policy.Limits.CommandTimeout.Milliseconds()
	env := []string{credential, "ANTHROPIC_BASE_URL=" + wire.LocalURL, "CLAUDE_CONFIG_DIR=" + claudeHome, "IS_SANDBOX=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "ENABLE_TOOL_SEARCH=false", fmt.Sprint("BASH_DEFAULT_TIMEOUT_MS=", timeout), fmt.Sprint("BASH_MAX_TIMEOUT_MS=", timeout)}
	if own := j.Settings.Agent(j.Name).Model; own != "" && !strings.HasPrefix(own, "claude") && strings.ContainsAny(own, "-/") {
		env = append(env, "ANTHROPIC_DEFAULT_HAIKU_MODEL="+own) // another provider has no Haiku for the small jobs
	}
	return box.Command{Args: args, Env: env}, map[string]string{file: instructions}
}

type claudeEvent struct {
	Type, Subtype, Result string
	IsError               bool `json:"is_error"`
	Errors                []string
	Message               struct {
		Content []struct {
			Type, Text, Thinking, ID, Name string
			Input                          json.RawMessage
			CallID                         string `json:"tool_use_id"`
			Content                        model.Text
			IsError                        bool `json:"is_error"`
		}
	}
}

func parseClaude(t *turn, line []byte) {
	event, _ := jsonx.Lenient[claudeEvent](line) // a field of another type leaves the rest
	t.begun = t.begun || event.Type != ""
	switch {
	case event.Subtype == "compact_boundary":
		t.Observe(agent.Event{Kind: agent.Compacted})
	case event.Type == "result" && (event.IsError || event.Subtype != "success"):
		t.failure = cmp.Or(strings.Join(event.Errors, "; "), event.Result, event.Subtype, "it gave no reason")
	case event.Type == "result":
		t.ended, t.said = true, cmp.Or(event.Result, t.said)
	}
	for _, block := range event.Message.Content {
		switch {
		case block.Type == "tool_use":
			input, _ := jsonx.Lenient[struct{ Command string }](block.Input)
			t.start(block.ID, block.Name, string(block.Input), input.Command)
		case block.Type == "tool_result":
			var code *int
			if t.open[block.CallID].Command != "" {
				code = claudeExitCode(string(block.Content), block.IsError)
			}
			t.finish(block.CallID, string(block.Content), block.IsError && code == nil, code)
		case event.Type == "assistant":
			t.say(block.Text, block.Thinking)
		}
	}
}

// claudeExitCode returns nil for a command that did not run to an exit.
func claudeExitCode(output string, failed bool) *int {
	code := 0
	if failed {
		if _, err := fmt.Sscanf(output, "Exit code %d", &code); err != nil {
			return nil
		}
	}
	return &code
}
