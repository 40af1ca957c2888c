package agentcli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

const codexHome = wire.HomeDir + "/.codex"

var codex = vendor{
	version: "0.177.3", baseURL: "https://api.openai.com", models: "gpt-*", conversation: codexHome + "/sessions",
	npmSpec: func(version, arch string) string { return "@openai/codex@" + version + "-linux-" + arch },
	command: codexCommand, parse: parseCodex,
	check: func(j *Job) error {
		if j.Policy.Tools != nil && !slices.Contains(j.Policy.Tools, "run_bash") {
			return errors.New("agent codex always has a shell, and the tools in force leave out run_bash; use another agent")
		}
		return nil
	},
}

// codexSettings turns off all but the shell and the editor. An untrusted project's .codex is not read.
const codexSettings = `model_provider = "paddock"
web_search = "disabled"
allow_login_shell = false
project_doc_max_bytes = 0
analytics.enabled = false
agents.enabled = false
skills.include_instructions = false
skills.bundled.enabled = false
projects.%s.trust_level = "untrusted"

[model_providers.paddock]
name = "paddock"
base_url = "` + wire.LocalURL + `/v1"
env_key = "PADDOCK_PLACEHOLDER"
wire_api = "responses"

[features]
apps = false
enable_request_compression = false
goals = false
hooks = false
image_generation = false
multi_agent = false
multi_agent_v2 = false
plugins = false
shell_snapshot = false
unbounded_connection_retries = false
`

func codexCommand(j *Job, instructions string) (box.Command, map[string]string) {
	// A JSON string is a TOML string too.
	settings := fmt.Sprintf("developer_instructions = %s\n", jsonx.Raw(instructions))
	for key, value := range map[string]string{"model": j.Model, "model_reasoning_effort": j.Effort} {
		if value != "" {
			settings += fmt.Sprintf("%s = %s\n", key, jsonx.Raw(value))
		}
	}
	if j.ContextTokens != 0 {
		settings += fmt.Sprintf("model_auto_compact_token_limit = %d\n", j.ContextTokens)
	}
	// Its own sandbox cannot start inside ours.
	args := []string{installDir + "/package/vendor/*/bin/codex", "exec", "--json", "--skip-git-repo-check", "--ignore-rules", "--dangerously-bypass-approvals-and-sandbox"}
	if j.resumes {
		args = append(args, "resume", "--last", "--all")
	}
	return box.Command{Args: append(args, "-"), Env: []string{"CODEX_HOME=" + codexHome, "PADDOCK_PLACEHOLDER=" + placeholder}},
		map[string]string{codexHome + "/config.toml": settings + fmt.Sprintf(codexSettings, jsonx.Raw(j.sandbox.Dir()))}
}

type codexEvent struct {
	Type, Message string
	Error         struct{ Message string }
	Item          struct {
		ID, Type, Text, Message, Command, Status string
		Output                                   string `json:"aggregated_output"`
		ExitCode                                 *int   `json:"exit_code"`
		Changes, Items                           json.RawMessage
	}
}

func parseCodex(t *turn, line []byte) {
	event, _ := jsonx.Lenient[codexEvent](line) // a field of another type leaves the rest
	item, completed := event.Item, event.Type == "item.completed"
	t.begun, t.ended = t.begun || event.Type != "", t.ended || event.Type == "turn.completed"
	switch {
	case event.Type == "turn.failed":
		t.failure = cmp.Or(event.Error.Message, "it gave no reason")
	case event.Type == "error", item.Type == "error":
		t.Observe(agent.Event{Kind: agent.RequestFailed, Text: event.Message + item.Message})
	case item.Type == "agent_message" && completed:
		t.say(item.Text, "")
	case item.Type == "reasoning" && completed:
		t.say("", item.Text)
	case item.Type == "todo_list":
		t.Emit(store.TodoUpdated, store.Data{Items: item.Items})
	case item.Type == "command_execution":
		t.start(item.ID, "shell", fmt.Sprintf(`{"command":%s}`, jsonx.Raw(item.Command)), item.Command)
	case item.Type == "file_change":
		t.start(item.ID, "apply_patch", fmt.Sprintf(`{"changes":%s}`, cmp.Or(string(item.Changes), "[]")), "")
		item.Output = item.Status
	}
	if completed {
		t.finish(item.ID, item.Output, item.Status != "completed" && item.ExitCode == nil, item.ExitCode)
	}
}
