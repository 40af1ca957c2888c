package model

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Words returns what the model said and what it thought, wherever it put that.
func (m Message) Words() (said, thought string) {
	said, thought = splitThought(strings.TrimSpace(string(m.Content)))
	for _, field := range []*string{m.ReasoningContent, m.Reasoning} {
		if field != nil && *field != "" {
			thought = *field
		}
	}
	if thought == "" {
		thought = m.thoughtInItems()
	}
	return strings.TrimSpace(said), strings.TrimSpace(thought)
}

// thinking is a word for it, which a vendor may have put a prefix or a suffix on.
const thinking = `(?:\w+[:_])?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad)(?:_\w+)?`

var (
	opensThought = text.Pattern(`(?i)^(?:(?:<\|start\|>assistant)?<\|channel\|?>(?:thought|analysis(?:<\|message\|>)?)|` +
		`[<\[◁]\|?(?:begin_of_|start_)?` + thinking + `\|?[>\]▷])`)
	closesThought = text.Pattern(`(?i)[<\[◁]\|?(?:/|end_of_|end_)` + thinking + `\|?[>\]▷]|<channel\|>|` +
		`(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>`)
	anyOpener = text.Pattern(`(?i)[<\[◁]` + thinking + `[>\]▷]`)
)

// splitThought takes reasoning off the start of a text. Many templates write its opening tag themselves.
func splitThought(content string) (said, thought string) {
	said = content
	for {
		opener := opensThought().FindString(said)
		if opener == "" {
			break
		}
		inside := said[len(opener):]
		closer := closesThought().FindStringIndex(inside)
		if closer == nil {
			return "", thought + inside
		}
		thought += inside[:closer[0]] + "\n"
		said = strings.TrimSpace(inside[closer[1]:])
	}
	if thought != "" || !strings.ContainsAny(content, "<[◁") || json.Valid([]byte(content)) {
		return said, thought
	}
	for _, closer := range closesThought().FindAllStringIndex(content, -1) {
		before := content[:closer[0]]
		after := content[closer[1]:]
		if !isMention(before, after) {
			return after, before
		}
		if closer[0] > maxMentioned {
			break
		}
	}
	return content, ""
}

// maxMentioned bounds how far into a text a tag is looked for once one has proved to be a mention.
const maxMentioned = 16 << 10

// isMention reports whether a tag between two texts is quoted, stands in a sentence, or closes a tag of the answer's own.
func isMention(before, after string) bool {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inCode := strings.Count(before, "```")%2 == 1 || strings.Count(line, "`")%2 == 1
	inSentence := line != "" && strings.ContainsAny(line[len(line)-1:], ` "'(`) &&
		after != "" && strings.ContainsAny(after[:1], ` "'),.;:`)
	return inCode || inSentence || anyOpener().MatchString(before)
}

func (e Echo) thoughtInItems() string {
	var thought strings.Builder
	for _, raw := range e.Items {
		item, _ := jsonx.Lenient[struct {
			Type                       string
			Summary, Content, Thinking Text
		}](raw)
		if item.Type == "reasoning" || item.Type == "thinking" {
			thought.WriteString(string(item.Summary + item.Content + item.Thinking))
		}
	}
	return thought.String()
}
