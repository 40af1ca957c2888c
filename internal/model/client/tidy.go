package client

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/model/textcall"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	// shortestCall is the fewest tokens in which a model can write a tool call.
	shortestCall = 5
	// maxRemindedThought bounds what a model is shown again of reasoning that came to nothing.
	maxRemindedThought = 2000
)

// tidy makes a reply fit to be acted on and sent back, or says why it is of no use.
func (c *Client) tidy(reply *model.Reply, history []model.Message, tools []model.Tool) *format.Fault {
	m := &reply.Message
	m.Role = "assistant"
	m.Content = model.Text(c.Redact(string(m.Content)))
	if hasEcho(*m) {
		m.Note.Origin = c.origin()
	}
	said, thought := m.Words()
	inText := callsInText(said, history, tools)
	// Only a call that the server has read can have been cut off.
	lastIsCut := reply.Truncated && len(m.ToolCalls) > 0
	// A model may leave the markup off only the first of its calls. Beside words, such a text may as well announce the next.
	if len(inText.Calls) > 0 && (len(m.ToolCalls) == 0 || inText.IsAll) {
		m.Content = model.Text(inText.Before)
		m.ToolCalls = append(inText.Calls, m.ToolCalls...)
	}
	tidyCalls(m.ToolCalls, history, tools, lastIsCut)
	if len(m.ToolCalls) > 0 {
		return nil
	}
	reply.ShowsACall = inText.Unsure
	wroteEnoughForACall := reply.Usage != nil && reply.Usage.Completion >= shortestCall
	switch {
	case said == "" && reply.Truncated:
		return &format.Fault{Kind: format.Withheld, What: "reached the output limit before the model said anything; " +
			"raise max_tokens in the backend's extra_body, or lower the effort"}
	case said == "" && thought == "" && len(tools) > 0 && wroteEnoughForACall:
		return format.MiswrittenCall("it dropped them") // as Ollama does with a call that it cannot parse
	case said == "" && textcall.Resembles(thought, tools):
		return format.MiswrittenCall("it took them for reasoning")
	case said == "" && thought != "":
		return &format.Fault{Kind: format.Empty, What: "sent only the model's reasoning, with no answer and no tool call; " +
			"check that the server's parser for reasoning suits the model, or lower the effort"}
	case said == "":
		return &format.Fault{Kind: format.Empty, What: "sent an empty reply; " +
			"the prompt may be too long for the model, so set the backend's context_tokens"}
	case !inText.Quotes && textcall.Resembles(said, tools):
		return format.MiswrittenCall(said)
	}
	return nil
}

func callsInText(said string, history []model.Message, tools []model.Tool) textcall.Reading {
	if len(tools) == 0 {
		return textcall.Reading{}
	}
	find := func(name string) *model.Tool {
		meant := toolName(name, tools)
		i := slices.IndexFunc(tools, func(tool model.Tool) bool { return tool.Name == meant })
		if i < 0 {
			return nil
		}
		return &tools[i]
	}
	return textcall.Read(said, find, history)
}

// hasEcho reports whether a message has anything that only its own provider may get back.
func hasEcho(m model.Message) bool {
	reasons := m.ReasoningContent != nil || m.Reasoning != nil || m.ReasoningDetails != nil
	signsCalls := slices.ContainsFunc(m.ToolCalls, func(call model.ToolCall) bool { return call.ExtraContent != nil })
	return reasons || signsCalls || m.ExtraContent != nil || m.Items != nil
}

func tidyCalls(calls []model.ToolCall, history []model.Message, tools []model.Tool, truncated bool) {
	taken := map[string]bool{}
	for _, m := range history {
		for _, call := range m.ToolCalls {
			taken[call.ID] = true
		}
	}
	for i := range calls {
		call := &calls[i]
		call.Type = "function"
		call.Function.Name = toolName(call.Function.Name, tools)
		// Nine letters and digits is the one shape that every provider takes.
		call.ID = freeID(cmp.Or(call.ID, "call10000"), taken)
		taken[call.ID] = true

		arguments := tidyArguments(string(call.Function.Arguments))
		isObject := strings.HasPrefix(arguments, "{") && json.Valid([]byte(arguments))
		// The last call of a reply that was cut off may look whole, and lack an argument.
		cut := truncated && i == len(calls)-1
		if !isObject || cut {
			call.Malformed = arguments
			arguments = "{}"
		}
		call.Function.Arguments = model.Arguments(arguments)
	}
}

// tidyArguments takes the arguments out of a string or a code block, drops a stray "{}" in front of them,
// and stands in for missing ones. It never completes what was cut off.
func tidyArguments(arguments string) string {
	arguments = strings.TrimSpace(arguments)
	if !strings.HasPrefix(arguments, "{") {
		quoted, _ := jsonx.Lenient[string]([]byte(arguments))
		arguments = strings.TrimSpace(cmp.Or(quoted, text.Unfenced(arguments)))
	}
	if !json.Valid([]byte(arguments)) {
		arguments = jsonString().ReplaceAllStringFunc(arguments, escapeBreaks.Replace)
	}
	if rest := strings.TrimSpace(strings.TrimPrefix(arguments, "{}")); strings.HasPrefix(rest, "{") {
		return rest
	}
	if arguments == "" || arguments == "null" {
		return "{}"
	}
	return arguments
}

var (
	jsonString = text.Pattern(`(?s)"(?:[^"\\]|\\.)*"`)
	// escapeBreaks mends a string in which the model wrote these characters themselves.
	escapeBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)
)

var numbered = text.Pattern(`^(.*?)(\d{1,9})$`)

// freeID changes only an id's number: some models stop calling tools if an id loses its shape.
func freeID(id string, taken map[string]bool) string {
	prefix := id + "_"
	number := 0
	if parts := numbered().FindStringSubmatch(id); parts != nil {
		prefix = parts[1]
		number, _ = strconv.Atoi(parts[2])
	}
	for taken[id] {
		number++
		id = prefix + strconv.Itoa(number)
	}
	return id
}

// remind asks again after a reply of no use. The conversation keeps neither the mistake nor the reminder.
func remind(messages []model.Message, mistake model.Message, kind format.FaultKind) []model.Message {
	said, thought := mistake.Words()
	reminder := "That was not a valid tool call, so nothing ran. " +
		"Make the call again in the exact format for tools, or give your final answer."
	switch {
	case kind == format.Runaway:
		said = text.Head(cmp.Or(said, thought, "(a tool call without end)"), maxRemindedThought/4) + " …"
		reminder = "You repeated one passage without end, so your reply was cut off and nothing ran. " +
			"Take the next step in a few words."
	case said == "" && thought != "":
		said = text.Tail(thought, maxRemindedThought)
		reminder = "That was only your reasoning, so nothing ran. " +
			"Now make a tool call in the exact format for tools, or give your final answer."
	case kind == format.Empty:
		return messages
	}
	return append(slices.Clone(messages),
		model.Message{Role: "assistant", Content: model.Text(cmp.Or(said, "(a malformed tool call)"))},
		model.Message{Role: "user", Content: model.Text(reminder)})
}

var (
	// nameAtStart takes a name out of its quotes, its namespace and its number.
	nameAtStart = text.Pattern(`^[\s"'` + "`" + `]*(?:[\w-]+[.:/])?([A-Za-z][\w-]*)(?::\d+)?(?s:(.*))`)
	// meaninglessRest matches what may follow a name and mean nothing: markup, or only punctuation.
	meaninglessRest = text.Pattern(`^(\(\))?[\s"'` + "`" + `.,:>]*(<[^{=]*)?$`)
	// channel is left of gpt-oss's markup where a server drops its special tokens.
	channel   = text.Pattern(`(commentary|analysis|json)+$`)
	oddInName = text.Pattern(`[^\w-]+`)
)

// toolName returns the name of the tool that a model means. If that is not clear, it returns one that endpoints take back.
func toolName(written string, tools []model.Tool) string {
	if slices.ContainsFunc(tools, func(tool model.Tool) bool { return tool.Name == written }) {
		return written
	}
	if parts := nameAtStart().FindStringSubmatch(written); parts != nil && meaninglessRest().MatchString(parts[2]) {
		bare := text.Folded(parts[1])
		for _, name := range []string{bare, channel().ReplaceAllString(bare, "")} {
			if meant := onlyToolCalled(name, tools); meant != "" {
				return meant
			}
		}
	}
	const longest = 64
	return cmp.Or(text.Head(oddInName().ReplaceAllString(written, "_"), longest), "unnamed")
}

// onlyToolCalled returns the tool that a folded name stands for, also if it came twice, or "" unless there is just one.
func onlyToolCalled(name string, tools []model.Tool) string {
	var owners, aliased []string
	for _, tool := range tools {
		own := text.Folded(tool.Name)
		if name == own || name == own+own {
			owners = append(owners, tool.Name)
		}
		if slices.ContainsFunc(tool.Aliases, func(alias string) bool { return text.Folded(alias) == name }) {
			aliased = append(aliased, tool.Name)
		}
	}
	if owners == nil {
		owners = aliased
	}
	if len(owners) != 1 {
		return ""
	}
	return owners[0]
}
