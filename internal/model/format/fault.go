package format

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// FaultKind says what may help after a fault.
type FaultKind int

// The kinds of fault.
const (
	Final      FaultKind = iota // nothing helps
	Passing                     // a later attempt may succeed
	Refused                     // another wording of the request may
	Overflow                    // a shorter conversation may
	Miswritten                  // the model wrote a call that the endpoint could not read
	Empty                       // the model wrote nothing
)

// Fault is why an attempt failed. Its texts quote the endpoint, so they may hold a credential.
type Fault struct {
	Kind FaultKind
	// What continues "the model endpoint ...".
	What string
	// Body is all that the endpoint said, in lower case.
	Body string
	// Wait is how long the endpoint asked to be left alone.
	Wait time.Duration
	// Window is the size of the context that overflowed, or 0 if the endpoint did not say.
	Window int
	// Silent is set if the endpoint cut the conversation instead of refusing it.
	Silent bool
	// Unexplained is set for a bad request whose cause the endpoint did not name in words that are known.
	Unexplained bool
	// PerMinute is the limit on tokens in a minute that the endpoint named, or 0.
	PerMinute int
}

// IsCutOff reports whether a finish reason says that the model ran into its output limit.
func IsCutOff(reason string) bool {
	return slices.Contains([]string{"length", "max_tokens", "max_output_tokens"}, strings.ToLower(reason))
}

// FinishFault judges a finish reason. Only failures count: "stop" also comes with tool calls.
func FinishFault(reason string) *Fault {
	kind := Final
	advice := ""
	if strings.Contains(strings.ToLower(reason), "malformed") {
		return MiswrittenCall(reason)
	}
	switch strings.ToLower(reason) {
	case "error", "network_error", "abort", "aborted", "insufficient_system_resource":
		kind = Passing
	case "model_context_window_exceeded", "model_length":
		kind = Overflow
	case "content_filter", "sensitive", "refusal", "safety", "recitation", "prohibited_content", "blocklist":
		advice = "; the provider's filter refuses this conversation, so reword the task or use another backend"
	default:
		return nil
	}
	return &Fault{Kind: kind, What: fmt.Sprintf("ended its reply with the reason %q%s", reason, advice)}
}

// NotAReply is the fault of a successful response that is not in the API's format.
func NotAReply(body []byte) *Fault {
	const what = "did not answer with a completion; check the base URL, which usually ends in /v1. It sent: "
	return &Fault{Kind: Final, What: what + text.Head(string(body), MaxErrorBody)}
}

// TooLarge is the fault of a reply over MaxReply or MaxCalls.
func TooLarge() *Fault {
	const what = "sent a reply over the limit of 16 MiB or 256 tool calls; set max_tokens in the backend's extra_body"
	return &Fault{Kind: Final, What: what}
}

// MiswrittenCall is the fault of a tool call that the endpoint did not take for one.
func MiswrittenCall(evidence string) *Fault {
	const what = "did not turn the model's words into a tool call (%s); " +
		"use a model that was trained to call tools, and turn on the server's parser for them " +
		"(llama.cpp: --jinja; vLLM: --enable-auto-tool-choice --tool-call-parser)"
	return &Fault{Kind: Miswritten, What: fmt.Sprintf(what, text.Line(evidence, 200))}
}
