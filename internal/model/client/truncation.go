package client

import (
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
)

const (
	// smallestWindow is the least that a server truncates to, and leastCount the least that it leaves of a prompt.
	smallestWindow = 2048
	leastCount     = 256
)

// truncationWatch notices an endpoint that drops the start of a conversation without a word, as Ollama does.
// The task goes first, so such a reply is not to be used.
type truncationWatch struct {
	// Of the last request: its messages, the last of them, and the tokens that the endpoint counted.
	length  int
	last    model.Message
	counted int
}

func (w *truncationWatch) check(messages []model.Message, reply model.Reply) *format.Fault {
	before := *w
	*w = truncationWatch{}
	if reply.Usage == nil {
		return nil
	}
	counted := reply.Usage.Prompt
	if !countedTooFew(messages, reply) && !before.grewTooLittle(messages, reply) {
		*w = truncationWatch{length: len(messages), last: messages[len(messages)-1], counted: counted}
		return nil
	}
	const what = "read only %d tokens of the conversation, and dropped the rest without a word; " +
		"for Ollama, raise OLLAMA_CONTEXT_LENGTH on the server, and set the backend's context_tokens to the same"
	return &format.Fault{
		Kind:   format.Overflow,
		What:   fmt.Sprintf(what, counted),
		Window: nextPowerOfTwo(max(counted, before.counted, smallestWindow)),
		Silent: true,
	}
}

func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// countedTooFew compares the endpoint's count with the words that were sent.
func countedTooFew(messages []model.Message, reply model.Reply) bool {
	counted := reply.Usage.Prompt
	least := words(messages)
	believable := counted >= leastCount || fromOllama(reply)
	return believable && least > smallestWindow && counted < least*3/4
}

// grewTooLittle compares Ollama's count with that of the last request, if this one continues it.
// Elsewhere a count may fall for other reasons: a gateway changes its provider, or drops old reasoning.
func (w *truncationWatch) grewTooLittle(messages []model.Message, reply model.Reply) bool {
	continues := w.length > 0 && w.length < len(messages) && reflect.DeepEqual(messages[w.length-1], w.last)
	if !fromOllama(reply) || !continues || w.counted < smallestWindow/2 {
		return false
	}
	added := messages[w.length:]
	// After a user's message, templates drop earlier reasoning, and the count may rightly fall.
	if slices.ContainsFunc(added, func(m model.Message) bool { return m.Role == "user" }) {
		return false
	}
	return reply.Usage.Prompt-w.counted < words(added)*3/4
}

// fewestTokens is a count that no tokenizer is likely to go below.
func fewestTokens(messages []model.Message) int {
	const sparsest = 6
	return max(words(messages), model.Size(messages, nil)/sparsest)
}

// words is a lower bound on the tokens of messages, which their size is not.
func words(messages []model.Message) (n int) {
	for _, m := range messages {
		if m.Role == "assistant" {
			continue
		}
		for range strings.FieldsSeq(string(m.Content)) {
			n++
		}
	}
	return n
}
