package spec

import (
	"cmp"
	"encoding/json"
)

// Part is a part of a message or of a piece of work: text, data, or a file by URI or by its bytes.
// Its JSON is that of the MCP tools and of the log.
type Part struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	Name      string          `json:"name,omitempty"`
	MediaType string          `json:"mimeType,omitempty"`
	URI       string          `json:"uri,omitempty"`
	Bytes     []byte          `json:"bytes,omitempty"`
}

// TextPart returns a part that is text.
func TextPart(text string) Part { return Part{Type: "text", Text: text} }

// Attachment is a file that goes with a prompt.
type Attachment struct {
	// Source is where this machine has it, and Path what the delegate calls it.
	Source, Path string
	Size         int64
}

// Address says where a delegate on another machine is, and how to be let in. Only its URL is ever stored.
// Its JSON is that of the MCP tools.
type Address struct {
	URL     string            `json:"agent_url"`
	Headers map[string]string `json:"headers"`
	Token   string            `json:"auth_token"`
}

// HasCredentials reports whether the address holds anything that must stay out of the log.
func (a Address) HasCredentials() bool { return a.Token != "" || a.Headers != nil }

// Given reports whether any of the address is set.
func (a Address) Given() bool { return a.URL != "" || a.HasCredentials() }

// Over returns the address with what it leaves out taken from an earlier one. Credentials never move to another URL.
func (a Address) Over(earlier Address) Address {
	a.URL = cmp.Or(a.URL, earlier.URL)
	if a.URL != earlier.URL {
		return a
	}
	a.Token = cmp.Or(a.Token, earlier.Token)
	if a.Headers == nil {
		a.Headers = earlier.Headers
	}
	return a
}

// Server is an MCP server, as a program in the sandbox would reach it.
type Server struct {
	Name string
	// Command starts one that speaks on its standard streams. Any other has a URL.
	Command []string
	URL     string
	Headers map[string]string
	// SSE is set if it has the older of the two transports over HTTP.
	SSE bool
}
