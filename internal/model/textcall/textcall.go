// Package textcall finds the tool calls that a model has written as text, which its server has taken for an answer.
// Read returns those that can be read and are plainly meant. Resembles tells of any other, so that it can be asked for again.
package textcall

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// maxText bounds the replies that are searched for calls, and maxTries the places in one.
const (
	maxText  = 1 << 20
	maxTries = 200
)

// A written call is one in a text, between two offsets.
type written struct {
	name       string
	arguments  string
	start, end int
}

var (
	// wrapping is all that may stand between two calls that belong together.
	wrapping     = `(?:\s|[\[\],;]|` + "```" + `\w*|</?[\w:|｜]*(?:call|calls|python_tag)[|｜]?>|\[TOOL_CALLS\])*`
	onlyWrapping = text.Pattern(`^` + wrapping + `$`)
	wrappingEnd  = text.Pattern(wrapping + `$`)

	// quotes matches words that introduce an example or a report, asks those that leave a step to the caller,
	// and intends those that introduce a step.
	quotes = text.Pattern(`(?i)\b(?:examples?|e\.g|instance|samples?|looks? like|like this|such as|format|syntax|shape|payload|` +
		`would|could|might|never|not run|was|were|called|used|ran|made|sent|tried|contains?|says|shows?|accepts?|expects?|` +
		`returns?|sends|emits|produces)\b|例如|示例`)
	asks    = text.Pattern(`(?i)\?(?:\s|$)|？|\b(?:let me know|approv\w+|confirm\w*|permission)\b`)
	intends = text.Pattern(`(?i)\b(?:let me|let's|let us|(?:I|we)(?:['’]ll| will| need to| am going to))\b|让我|我将|我来`)
	// leadsToAStep matches the looser words with which a step is introduced.
	leadsToAStep = text.Pattern(`(?i)\b(?:here['’]s how|fix|first|next|now|then|calls?|calling|` +
		`edit|editing|running|writing|creating|updating)\b`)
)

// Read takes the first calls that stand together: whatever follows was written without their results.
// Find returns the tool on offer that a name means, or nil.
func Read(said string, find func(name string) *model.Tool, history []model.Message) (r Reading) {
	if len(said) > maxText {
		return r
	}
	found := firstGroup(said, func(name string) bool { return find(name) != nil })
	if len(found) == 0 {
		return r
	}
	r.Before = strings.TrimSpace(wrappingEnd().ReplaceAllString(said[:found[0].start], ""))
	after := said[found[len(found)-1].end:]
	r.IsAll = r.Before == "" && onlyWrapping().MatchString(after)
	if !r.IsAll && isQuoted(r.Before, found[0], history) {
		return Reading{Quotes: true}
	}
	// To look at a file by mistake costs a turn, but a change needs words that mean it.
	changes := slices.ContainsFunc(found, func(call written) bool { return !find(call.name).OnlyReads })
	if changes && !isIntroduced(r.Before, after) {
		return Reading{Quotes: true, Unsure: true}
	}
	for _, call := range found {
		function := model.Function{Name: call.name, Arguments: model.Arguments(call.arguments)}
		r.Calls = append(r.Calls, model.ToolCall{Function: function})
	}
	return r
}

// A Reading is the calls that a reply means to make, and what it says before them.
type Reading struct {
	Before string
	Calls  []model.ToolCall
	// IsAll is set if the reply has nothing but those.
	IsAll bool
	// Quotes is set instead if the reply is an answer that only shows a call, and Unsure too if it may yet be meant.
	Quotes, Unsure bool
}

// mayStart matches where a call can start: at markup, or at the start of a line.
var mayStart = text.Pattern(`<function=|<(?:\w+:)?invoke |<tool_call>|\{\s*["']|(?m:^)[ \t]*\[?[\w.]+\(`)

func firstGroup(said string, isTool func(string) bool) (group []written) {
	at := 0
	for range maxTries {
		place := mayStart().FindStringIndex(said[at:])
		if place == nil {
			break
		}
		start := at + place[0]
		if len(group) > 0 && !onlyWrapping().MatchString(said[group[len(group)-1].end:start]) {
			break
		}
		call, isCall := parseAt(said, start)
		at = max(call.end, at+place[1])
		if isCall && isTool(call.name) && !isInSentence(said[:start]) {
			group = append(group, call)
			at += len(said[at:]) - len(strings.TrimLeft(said[at:], ", "))
		}
	}
	return group
}

// isInSentence reports whether what follows a text stands within a line of prose.
func isInSentence(before string) bool {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	if strings.Count(line, "`")%2 == 1 && !strings.Contains(line, "```") {
		return true
	}
	line = wrappingEnd().ReplaceAllString(line, "")
	return line != "" && !strings.ContainsAny(line[len(line)-1:], ":.>})")
}

// isQuoted reports whether a call with words around it is only shown: as an example, as a report of an earlier call,
// or because a file or the task has it.
func isQuoted(before string, call written, history []model.Message) bool {
	lead := lastSentence(before)
	if slices.ContainsFunc(history, func(m model.Message) bool { return m.Role != "assistant" && holds(m, call) }) {
		return true
	}
	if asks().MatchString(lead) {
		return true
	}
	if intends().MatchString(lead) && !strings.Contains(strings.ToLower(lead), "example") {
		return false
	}
	return quotes().MatchString(lead) || slices.ContainsFunc(history, func(m model.Message) bool { return hasMade(m, call) })
}

// isIntroduced reports whether the words around a call, if any, make it the model's next step.
func isIntroduced(before, after string) bool {
	lead := lastSentence(before)
	isStep := lead == "" || intends().MatchString(lead) || leadsToAStep().MatchString(lead)
	return isStep && !asks().MatchString(text.Head(after, 200))
}

var sentenceEnd = text.Pattern(`[.!?]\s+\p{Lu}|\n\s*\n`)

func lastSentence(s string) string {
	s = text.Tail(s, 400)
	ends := sentenceEnd().FindAllStringIndex(s, -1)
	if len(ends) == 0 {
		return s
	}
	return s[ends[len(ends)-1][0]+1:]
}

// holds reports whether a message has the call itself: its name in quotes or markup, and each of its texts.
func holds(m model.Message, call written) bool {
	content := string(m.Content)
	hasName := func(after string) bool { return strings.Contains(content, call.name+after) }
	if m.Role == "system" || !slices.ContainsFunc([]string{`"`, "'", ">", "("}, hasName) {
		return false
	}
	arguments, _ := jsonx.Lenient[map[string]json.RawMessage]([]byte(call.arguments))
	for _, raw := range arguments {
		value, err := jsonx.Lenient[string](raw)
		if err == nil && !strings.Contains(content, value) && !strings.Contains(content, string(raw)) {
			return false
		}
	}
	return true
}

func hasMade(m model.Message, call written) bool {
	return slices.ContainsFunc(m.ToolCalls, func(made model.ToolCall) bool {
		return made.Function.Name == call.name && model.Arguments(call.arguments).Sorted() == made.Function.Arguments.Sorted()
	})
}
