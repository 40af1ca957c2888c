package model

import (
	"fmt"
	"math/bits"
	"reflect"
	"slices"
)

const (
	// smallestWindow is the least that a server truncates to, and leastCount the least that it leaves of a prompt.
	smallestWindow = 2048
	leastCount     = 256
)

// A truncationWatch notices an endpoint that drops the start of a conversation without a word, as Ollama does.
// The task goes first, so such a reply is not to be used.
type truncationWatch struct {
	// Of the last request: its messages, the last of them, and the tokens that the endpoint counted.
	length  int
	last    Message
	counted int
}

func (w *truncationWatch) check(messages []Message, reply Reply) *fault {
	before := *w
	if *w = (truncationWatch{}); reply.Usage == nil {
		return nil
	}
	counted, ollama := reply.Usage.Prompt, reply.fingerprint == "fp_ollama"
	least := words(messages)
	cut := least > smallestWindow && counted < least*3/4 && (counted >= leastCount || ollama)
	if before.length > 0 && before.length < len(messages) && reflect.DeepEqual(messages[before.length-1], before.last) && before.counted >= smallestWindow/2 {
		added := messages[before.length:]
		// After a user's message, templates drop earlier reasoning, and the count may rightly fall.
		if !slices.ContainsFunc(added, func(m Message) bool { return m.Role == "user" }) {
			cut = cut || ollama && counted-before.counted < words(added)*3/4 || counted < before.counted && reply.Usage.Cached == 0
		}
	}
	if !cut {
		*w = truncationWatch{len(messages), messages[len(messages)-1], counted}
		return nil
	}
	return &fault{kind: overflow, silent: true, window: 1 << bits.Len(uint(max(counted, before.counted, smallestWindow)-1)), what: fmt.Sprintf(
		"read only %d tokens of the conversation, and dropped the rest without a word; for Ollama, raise OLLAMA_CONTEXT_LENGTH on the server, and set the backend's context_tokens to the same", counted)}
}
