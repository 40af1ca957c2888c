package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type chatResponse struct {
	Choices []struct {
		Message      Message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage *chatUsage      `json:"usage"`
	Error json.RawMessage `json:"error"`
}

type chatUsage struct {
	Prompt     int      `json:"prompt_tokens"`
	Completion int      `json:"completion_tokens"`
	Total      int      `json:"total_tokens"`
	Cost       *float64 `json:"cost"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func (u *chatUsage) usage() *Usage {
	if u == nil {
		return nil
	}
	// Some providers leave thinking out of completion_tokens, but not out of the total.
	return &Usage{Prompt: u.Prompt, Cached: u.Details.Cached, Completion: max(u.Completion, u.Total-u.Prompt), Cost: u.Cost}
}

func parseChat(body []byte, history []Message) (Reply, error) {
	var response chatResponse
	if err := json.Unmarshal(body, &response); err != nil {
		return Reply{}, fmt.Errorf("did not answer with a chat completion; check the base URL, which usually ends in /v1. It sent: %s", errorMessage(body))
	}
	reply := Reply{Usage: response.Usage.usage()}
	if len(response.Error) > 0 && string(response.Error) != "null" {
		return reply, fmt.Errorf("reported an error: %s", errorMessage(body))
	}
	if len(response.Choices) > 0 {
		reply.Message, reply.Truncated = response.Choices[0].Message, response.Choices[0].FinishReason == "length"
	}
	if strings.TrimSpace(string(reply.Message.Content)) == "" && len(reply.Message.ToolCalls) == 0 {
		return reply, errors.New("sent an empty reply; the prompt may be too long for the model")
	}
	reply.Message.Role = "assistant"
	tidyCalls(reply.Message.ToolCalls, len(history))
	return reply, nil
}

// tidyCalls makes tool calls fit to be sent back.
func tidyCalls(calls []ToolCall, turn int) {
	for i := range calls {
		call := &calls[i]
		call.Type, call.ID = "function", cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", turn, i))
		arguments := cmp.Or(strings.TrimSpace(string(call.Function.Arguments)), "{}")
		if !strings.HasPrefix(arguments, "{") || !json.Valid([]byte(arguments)) {
			call.Malformed, arguments = arguments, "{}"
		}
		call.Function.Arguments = Arguments(arguments)
	}
}

// errorMessage finds the message in an error body of any of the known shapes, or returns the body.
func errorMessage(body []byte) string {
	var wrapped struct {
		Error struct{ Message string }
	}
	if json.Unmarshal(bytes.Trim(body, "[] \r\n"), &wrapped) == nil && wrapped.Error.Message != "" {
		return wrapped.Error.Message
	}
	return string(body)
}
