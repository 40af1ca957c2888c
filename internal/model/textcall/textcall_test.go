package textcall

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/model"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestMain(m *testing.M) { Main(m) }

var offered = []model.Tool{
	{Name: "list_dir", Aliases: []string{"ls", "list"}, OnlyReads: true},
	{Name: "read_file", Aliases: []string{"read"}, OnlyReads: true},
	{Name: "grep", Aliases: []string{"search"}, OnlyReads: true},
	{Name: "run_bash", Aliases: []string{"bash", "shell"}},
}

func TestCallsWrittenAsText(t *testing.T) {
	for _, said := range []string{
		"<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"list_dir\">\n<｜DSML｜parameter name=\"path\">.</｜DSML｜parameter>\n</｜DSML｜invoke>",
		`<｜DSML｜invoke name="list_dir">`,
		`<|channel|>commentary to=functions.list_dir`,
		`<|channel|>commentary to=functions.list_dir <|constrain|>json<|message|>{"path":"."}`,
		`assistantcommentary to=functions.grep json{"pattern":"x"}`,
		"I will look.\n<minimax:tool_call>\n<invoke name=\"list_dir\">\n</invoke>\n</minimax:tool_call>",
		`<|open|>toolscall tool="Shell" index="1"<|sep|><|open|>argument key="command" type="string"<|sep|>pnpm`,
		"Let me read it.\n\n<invoke name=\"Read\">\n<parameter name=\"file_path\">a</parameter>\n</invoke>",
		"<invoke name=\"grep\"><parameter name=\"pattern\">a</parameter></invoke>\nIt is in main.go.",
		`<|tool_call>call:bash{command:"ls"}<tool_call|>`,
		"thought\ncall:read_file{path:a.txt}",
		`[Calling tool: grep({"pattern": "x"})]`,
		`[read_file(path="a"), list_dir(path=".")]`,
		"```python\nread_file(path='a')\n```",
		"<read_file>\n<path>a</path>\n</read_file>",
		`<acme:do what="grep"><acme:with pattern="x"/></acme:do>`,
		"<use>\n<name>list_dir</name>\n</use>",
		"<tool_call>grep\n<arg_key>pattern</arg_key>",
		"First this:\n{\"tool\": \"grep\", \"args\": {\"pattern\": \"x\"}}",
		`{"type":"function","function":{"name":"grep","arguments":"{}"}}`,
		`{"arguments": {"path": "."}, "name": "list_dir"}`,
		"Thought: look\nAction: list_dir\nAction Input: .",
	} {
		if !Resembles(said, offered) {
			t.Errorf("this passes for an answer: %s", said)
		}
	}
	for _, said := range []string{
		"I used list_dir and grep, and then read_file (twice).",
		"grep",
		"It is read_file(path, offset)",
		"It is defined as:\nread_file(path)",
		"tools.py:3: read_file(\"a\")",
		"The parser takes `<invoke name=\"grep\">` for a call.",
		"A call looks like this:\n```xml\n<invoke name=\"grep\"></invoke>\n```",
		`{"tool": "grep", "count": 3}`,
		`{"tools": ["grep", "read_file"], "name": "x"}`,
		`The page has <input name="search"> in its form.`,
		"The type is List<Function> and the tools are: grep, list_dir (both read-only)",
		"Steps:\n- list_dir: found 3 files\n- grep: no matches [see above]",
		"The deploy goes to=prod, and I used grep (once)",
		"The items are in a <list>",
	} {
		if Resembles(said, offered) || calls(said) != "" {
			t.Errorf("this passes for a call: %s", said)
		}
	}
}

func findOffered(name string) *model.Tool {
	if i := slices.IndexFunc(offered, func(tool model.Tool) bool { return tool.Name == name }); i >= 0 {
		return &offered[i]
	}
	return nil
}

// calls returns those that a reply means, on one line.
func calls(said string, history ...model.Message) string {
	var all []string
	for _, call := range Read(said, findOffered, history).Calls {
		all = append(all, call.Function.Name+call.Function.Arguments.Sorted())
	}
	return strings.Join(all, " ")
}

const (
	readA  = `{"name": "read_file", "arguments": {"path": "a"}}`
	fenced = "\n```json\n" + readA + "\n```"
)

func TestCallsThatArePlainlyMeant(t *testing.T) {
	for _, said := range []string{
		readA, fenced, "I will read the file first." + fenced, "Here's how:" + fenced + "\nThis shows what is in it.",
		"The test was red, so let me look:" + fenced,
		"<tool_call>\n" + readA + "\n</tool_call>", "Reading it.<tool_call>" + readA, "[TOOL_CALLS][" + readA + "]",
		"### Function call: read_file\n" + readA + "\n\nThe file is read.",
		"{'name': 'read_file', 'arguments': {'path': 'a',}}\n\nThe line at fault is:\n```\nx\n```",
		`{"type": "function", "function": {"name": "read_file", "arguments": {"path": "a"}}}`,
		`{"parameters": {"path": "a"}, "tool": "read_file"}`,
		"```python\nread_file(path='a')\n```", `read_file({"path": "a"})`,
		"<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
		`<function=read_file>{"path": "a"}</function>`,
		"<function_calls>\n<invoke name=\"read_file\">\n<parameter name=\"path\">a</parameter>\n</invoke>\n</function_calls>",
		"<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
		// What follows a made-up result rests on that.
		readA + "\nIt says: b. Next:\n" + `{"name": "run_bash", "arguments": {"command": "rm b"}}`,
	} {
		Equal(t, said+" means "+calls(said), said+` means read_file{"path":"a"}`)
	}
	Equal(t, calls(readA+"\n"+`{"name": "list_dir", "arguments": {}}`), `read_file{"path":"a"} list_dir{}`)
	Equal(t, calls(`{'name': 'grep', 'arguments': {'pattern': 'it\'s "\d"', 'literal': False, 'glob': None}}`),
		`grep{"glob":null,"literal":false,"pattern":"it's \"\\d\""}`)
	Equal(t, Read("First:"+fenced+"\nmore", findOffered, nil).Before, "First:")
}

func TestAnAnswerThatOnlyQuotesACallStands(t *testing.T) {
	for _, said := range []string{
		"A call looks like this:" + fenced, "For example:" + fenced + "\nThat is all.", "The command that I ran was:\n" + readA,
		"The handler accepts:" + fenced, "An agent could send:" + fenced, "It takes `" + readA + "` for a call.",
		"Let me give an example:" + fenced,
		`{"name": "read_file", "description": "Reads", "parameters": {"type": "object"}}`,
		`{"calls": [` + readA + `], "count": 1}`,
		`{"name": "deploy", "arguments": {}}`,
		`{"name": "read_file", "arguments": {"path": "a`,
	} {
		Equal(t, said+" means "+calls(said), said+" means ")
	}
	said := "Line 3 of the fixture:" + fenced
	Equal(t, calls(said) != "", true)
	Equal(t, calls(said, model.Message{Role: "tool", Content: "3\t" + readA}), "")
	made := model.Message{Role: "assistant", ToolCalls: []model.ToolCall{{Function: model.Function{Name: "read_file", Arguments: `{"path":"a"}`}}}}
	Equal(t, calls("My only step:"+fenced, made), "")
	Equal(t, calls("Let me read it again:"+fenced, made) != "", true)
}

func TestAChangeNeedsWordsThatMeanIt(t *testing.T) {
	const remove = "\n```json\n" + `{"name": "run_bash", "arguments": {"command": "rm -r x"}}` + "\n```\n"
	for want, replies := range map[string][]string{
		"1 false": {remove, remove + "It is gone.", "I will remove it." + remove, "To fix that:" + remove, "### Tool Call:" + remove},
		"0 false": {"That needs your approval. Shall I run this?" + remove, "Let me know if I should run this:" + remove},
		"0 true": {
			"The cause is on line 2 of the log:" + remove, "To reproduce the bug, send this request:" + remove,
			"Der Aufruf sieht so aus:" + remove, "Next I will do this:" + remove + "Is that all right?",
		},
	} {
		for _, said := range replies {
			reading := Read(said, findOffered, nil)
			Equal(t, said+fmt.Sprint(len(reading.Calls), reading.Unsure), said+want)
		}
	}
}

func TestAnyTextSurvivesAsAnArgument(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{`"`, "'", `\`, "\n", "```", "}", " "})))
		value := strings.Join(pieces.Draw(t, "value"), "")
		said := "Now:\n```json\n" + `{"name": "grep", "arguments": {"pattern": ` + string(jsonx.Raw(value)) + "}}\n```"
		var got map[string]string
		Check(t, json.Unmarshal([]byte(Read(said, findOffered, nil).Calls[0].Function.Arguments), &got))
		Equal(t, got["pattern"], value)
		// No part of a call is one.
		Equal(t, calls(said[:rapid.IntRange(0, len(said)-len("}\n```")).Draw(t, "cut")]), "")
	})
}
