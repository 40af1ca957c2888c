package textcall

import (
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

// A pattern is compiled at its first use.
type pattern = func() *regexp.Regexp

// In these patterns, § stands for the name of a tool on offer.
const (
	// asAName is a name that syntax introduces and follows, where a sentence would have words.
	asAName = `(?:[=:.>\]]\s*["']?|<)§["']?\s*(?:[<>{(\[/,:]|\w+\s*=|json|code|\n|$)`
	// noProse is a short stretch in which a word after a space is part of some syntax.
	noProse = `(?:\S|\s+[^a-z\s]|\s+\w+\s*[=.:<]){0,120}?\s*\w*\s*`
	// opensArguments starts a list that gives values, unlike a function's signature.
	opensArguments = ` ?(?:\(\s*(?:\w+\s*=|[{"'])|\{\s*(?:\}|["']?\w+["']?\s*:))`
)

var (
	codeSpan = text.Pattern("(?s)```.*?```|`[^`\n]*`")
	word     = text.Pattern(`[A-Za-z][\w-]*`)

	// callShapes are the ways in which a text can be a call. A model stops once it has made one, so most must end the text.
	callShapes = []pattern{
		// A tag that speaks of calls, or a special token, and soon after it the name.
		text.Pattern(`(?is)(?:<[^<>\s]{0,40}(?:call|invoke|function|[|｜])|\[(?:TOOL|CALL)[A-Z_]*)` + noProse + asAName +
			`.*(?:[>}\])]|</[^<>]+>.*)\s*$`),
		text.Pattern(`(?s)(?:<[|｜][^<>]{0,40}>|\bto=).{0,120}?(?:functions\.|=\s*["']?)§`),
		// A tag of any name that is the tool's, or holds it.
		text.Pattern(`(?s)(?:<[^<>\n]{0,80}=\s*["']?§["'\s>/]|(?:^|\n)\s*<§[\s>/]|<[\w:-]*(?:name|tool)>\s*§\s*<)(?:.*>)?\s*$`),
		// JSON with the name and then its arguments, or the reverse.
		text.Pattern(`(?s)(?:^|\n)[\s\[]*\{.*["'](?:name|tool|tool_name|function|action)["']\s*:\s*["'](?:\w+\.)?§["']\s*,\s*` +
			`["'](?:\w*arguments|parameters|params|args|\w*input)["']\s*:.*[}\]]\s*$`),
		text.Pattern(`(?s)^[\s\[]*\{\s*"(?:arguments|parameters)"\s*:.*"name"\s*:\s*"§"[\s}\]]*$`),
		// A function's call, on lines of its own.
		text.Pattern(`(?is)(?:^|\n)\s*\[?(?:(?:call|tool)[\w ]{0,12}: ?|\w+\.)?§` + opensArguments + `(?:.*[)}\]])?\s*$`),
		text.Pattern(`^\[§\(\)\]$|(?m)^Action: *§\s*\nAction Input:`),
		// Markup that only ever holds a call, even one of a tool that there is not.
		text.Pattern(`<(?:\w+:)?tool_call>\s*[\[{<\w§]|[\]}]\s*</tool_call>|<function=[\w§]|<\|tool_call|` +
			`\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call`),
	}
)

// Resembles reports whether a text has the shape of a tool call, even if that cannot be read.
// One that it quotes as code is no call, unless that is all it said.
func Resembles(said string, tools []model.Tool) bool {
	if len(tools) == 0 {
		return false
	}
	names := map[string]bool{}
	for _, tool := range tools {
		for _, name := range append([]string{tool.Name}, tool.Aliases...) {
			names[text.Folded(name)] = true
		}
	}
	unquoted := codeSpan().ReplaceAllString(strings.ReplaceAll(text.Unfenced(said), "§", ""), "")
	marked := word().ReplaceAllStringFunc(strings.TrimSpace(unquoted), func(found string) string {
		if names[text.Folded(found)] {
			return "§"
		}
		return found
	})
	return slices.ContainsFunc(callShapes, func(shape pattern) bool { return shape().MatchString(marked) })
}
