package client

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

var offered = []model.Tool{
	{Name: "list_dir", Aliases: []string{"ls", "list"}},
	{Name: "read_file", Aliases: []string{"read"}},
	{Name: "grep", Aliases: []string{"search"}},
	{Name: "run_bash", Aliases: []string{"bash", "shell"}},
}

func TestACallInTheReasoningIsAskedForAgain(t *testing.T) {
	for _, fields := range []string{
		`"content":"","reasoning_content":"<tool_call>{\"name\":\"ls\",\"arguments\":{}}</tool_call>"`,
		`"reasoning":"Now look.\n<tool_call>\n<function=ls>\n</function>\n</tool_call>"`,
		`"reasoning_content":"<|tool_calls_section_begin|> <|tool_call_begin|> functions.ls:0 <|tool_call_argument_begin|> {}"`,
		`"content":"<think>I should call <invoke name=\"ls\"></invoke>"`,
	} {
		p := newPeer(t, whole("{"+fields+"}"))
		_, err := p.ask()
		Fails(t, err, "it took them for reasoning", "--tool-call-parser")
		Lacks(t, err.Error(), "context_tokens")
		Contains(t, p.sent[1], "That was only your reasoning")
	}
}

func TestFragmentsOfOneCall(t *testing.T) {
	// Each fragment is its index, id, name and arguments.
	for name, fragments := range map[string][]string{
		"a new id and no name":   {`0|a|read_file|`, `0|b||{"p"`, `0|c||:{"q":1}`, `0|d||}`},
		"a new id and the name":  {`0|a|read_file|{"p"`, `0|b|read_file|:{"q":1}}`},
		"the name each time":     {`0|a|read_file|`, `0||read_file|{"p":`, `0||read_file|{"q":1}}`},
		"the name in two pieces": {`0|a|read_|`, `0||file|`, `0|||{"p":{"q":1}}`},
		"the name late":          {`0|a||`, `0|a|read_file|{"p":{"q":1}}`},
		"a rising index":         {`0|a|read_file|`, `1|a||{"p":`, `2|||{"q":1}}`},
		"the arguments twice":    {`0|a|read_file|{"p": {`, `0|||"q": 1}}`, `0|||{"p":{"q":1}}`},
		"all so far each time":   {`0|a|read_file|{"p`, `0|||{"p":{"q`, `0|||{"p":{"q":1}}`},
		"the call twice":         {`0|a|read_file|{"p":{"q":1}}`, `1|a|read_file|{"p":{"q":1}}`},
		"encoded twice":          {`0|a|read_file|"{\"p\":{\"q\":1}}"`},
	} {
		for i, fragment := range fragments {
			f := strings.Split(fragment, "|")
			fragments[i] = fmt.Sprintf(`{"tool_calls":[{"index":%s,"id":%q,"function":{"name":%q,"arguments":%q}}]}`, f[0], f[1], f[2], f[3])
		}
		calls := Must(newPeer(t, deltas(fragments...)).ask())(t).Message.ToolCalls
		Equal(t, name+string(jsonx.Raw(calls)), name+`[{"id":"a","type":"function","function":{"name":"read_file","arguments":"{\"p\":{\"q\":1}}"}}]`)
	}
	Equal(t, tidyArguments("{\n\"a\": \"one\n\ttwo\"}"), "{\n"+`"a": "one\n\ttwo"}`)
}

func TestMangledNames(t *testing.T) {
	for written, want := range map[string]string{
		"read_file<|channel|>commentary": "read_file",
		" read_file":                     "read_file",
		"read_filecommentary":            "read_file",
		"functions.bash":                 "run_bash",
		"functions.grep:0":               "grep",
		"ReadFile":                       "read_file",
		"Grep\n":                         "grep",
		"grepgrep":                       "grep",
		// These are not clear.
		"read_filegrep":        "read_filegrep",
		"read_file list_dir":   "read_file_list_dir",
		`list_dir(path="src")`: "list_dir_path_src_",
		"":                     "unnamed",
	} {
		Equal(t, toolName(written, offered), want)
	}
	Equal(t, toolName("bash", offered[:3]), "bash")
}

func TestReasoningStaysOutOfTheAnswer(t *testing.T) {
	for _, content := range []string{
		"hm\n</think>\n\n{}", "hm</think>{}", "<thought>hm</thought> {}", "<Thinking>hm</Thinking>{}", "[THINK]hm[/THINK]{}",
		"<seed:think>hm</seed:think>{}", "<|channel>thought\nhm<channel|>{}", "hm<channel|>{}", "◁think▷hm◁/think▷{}",
		"<|begin_of_thought|>hm<|end_of_thought|>{}",
		"<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>{}",
	} {
		said, thought := model.Message{Content: model.Text(content)}.Words()
		Equal(t, content+" gives "+said+thought, content+" gives {}hm")
	}
	for _, content := range []string{
		"It strips `</think>`.", "It strips </think> tags.", `{"tag": "a</think>b"}`, "Use:\n```\n</think>\n```",
		"The template is <think>{{x}}</think>{{y}}",
	} {
		said, _ := model.Message{Content: model.Text(content)}.Words()
		Equal(t, said, content)
	}
}

func TestEndpointsThatWantRolesToAlternate(t *testing.T) {
	const ordered = `"tool_call_id":"c1"},{"role":"assistant","content":"I have the results."},{"role":"user","content":"a steer\n\nanother"}`
	for refusal, name := range map[string]string{
		"400\n" + `{"message":"Unexpected role 'user' after role 'tool'"}`:                                                    "m",
		"500\nJinja Exception: After the optional system message, conversation roles must alternate user and assistant roles": "m",
		"500\nJinja Exception: Conversation roles must alternate user/assistant/user/assistant/...":                           "m",
		fine: "mistralai/Devstral-Small",
	} {
		p := newPeer(t, whole("{"+lsCall+"}"), refusal, fine)
		p.Model = name
		Must(p.ask())(t)
		p.messages = append(p.messages, model.Message{Role: "user", Content: "a steer"}, model.Message{Role: "user", Content: "another"})
		Must(p.ask())(t)
		Contains(t, p.last(), ordered)
	}
}

func TestEachWordForACutOffReply(t *testing.T) {
	for _, reason := range []string{"length", "MAX_TOKENS", "max_tokens"} {
		reply := Must(newPeer(t, `{"choices":[{"message":{"content":"half"},"finish_reason":"`+reason+`"}]}`).ask())(t)
		Equal(t, reply.Truncated, true)
	}
}
