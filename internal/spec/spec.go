// Package spec is the one description of a call. A command or an MCP tool fills it in, the session adds what a follow-up
// inherits, and the delegate gets it as it is then. Nothing translates it into another struct on the way.
package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The default and the bounds of what a caller can ask for.
const (
	MaxPrompt      = 2 << 20
	DefaultRepairs = 2
	MaxRepairs     = 20
	MaxAttempts    = 16
	maxEscalate    = 8
	maxAttachments = 50
	maxLabel       = 200
	maxMetadata    = 2 << 10
)

// Settings is the part of a call that its session keeps for follow-ups. Its JSON is part of the stored format.
type Settings struct {
	Label        string `json:"label,omitempty"`
	Dir          string `json:"dir"`
	Mode         string `json:"mode"`
	Agent        string `json:"agent"`
	Backend      string `json:"backend"`
	Model        string `json:"model"`
	Instructions string `json:"instructions,omitempty"`
	// Verify is a command to run on the changes, in place of the policy's. Repairs is how often a try is sent back for it.
	Verify  string `json:"verify,omitempty"`
	Repairs *int   `json:"repairs,omitempty"`
	// Escalate names the backends that may take over, in order. Nil is the default, and an empty list none.
	Escalate []string `json:"escalate,omitzero"`
	// Tools names the delegate's tools, or is nil for all. Extensions adds those of the user's MCP servers.
	Tools      []string `json:"tools"`
	Extensions bool     `json:"extensions,omitempty"`
}

// Spec is what a caller asks for. Zero values are the defaults, or for a follow-up the session's own.
type Spec struct {
	Settings
	// Tool names the caller's way in, for the log. Role and Metadata are the caller's own notes.
	Tool, Role string
	Metadata   json.RawMessage
	// Capture keeps the transcript for good.
	Capture bool

	Prompt string
	// Parts is the prompt in its parts, if it came so. A delegate that takes only text can ignore it.
	Parts []Part
	// Attachments has the paths of files that go with the prompt.
	Attachments []string
	// Profile is a file to add to the system prompt.
	Profile string
	// OutputSchema is a JSON Schema for the final answer.
	OutputSchema json.RawMessage

	// OneShot asks for one completion, with no session, tools or container.
	OneShot bool
	// SessionID names a new session, or with Resume the one to continue.
	SessionID string
	Resume    bool
	// CanAnswer is set if the caller is free to answer a question.
	CanAnswer bool

	// Address says where a delegate on another machine is.
	Address Address
	// Servers adds the tools of MCP servers that are reached from inside the sandbox.
	Servers []Server
	// Effort replaces the backend's reasoning effort, and ContextTokens lowers its window.
	Effort        string
	ContextTokens int
	// Attempts is how many independent tries the first backend makes.
	Attempts int
	// Limits is what the caller asked for, and Defaults what its way in has for the rest.
	Limits, Defaults Limits
}

// Check refuses what is wrong whatever the user's settings are.
func (s Spec) Check() error {
	switch {
	case strings.TrimSpace(s.Prompt) == "":
		return errors.New("the task is empty; say what the delegate should do")
	case len(s.Prompt)+len(s.Instructions) > MaxPrompt:
		return errors.New("the task is over the limit of 2 MiB; put long material in a file, and name that")
	case len(s.Label) > maxLabel || len(s.Role) > maxLabel || len(s.Model) > maxLabel || len(s.Metadata) > maxMetadata:
		return errors.New("a label, role or model can have 200 bytes, and metadata 2 KiB; shorten it")
	case s.Repairs != nil && (*s.Repairs < 0 || *s.Repairs > MaxRepairs):
		return fmt.Errorf("repairs must be from 0 to %d, not %d", MaxRepairs, *s.Repairs)
	case s.Attempts < 0 || s.Attempts > MaxAttempts:
		return fmt.Errorf("attempts must be from 1 to %d, not %d", MaxAttempts, s.Attempts)
	case len(s.Attachments) > maxAttachments:
		return fmt.Errorf("a request can have %d attachments, not %d; join them into fewer files",
			maxAttachments, len(s.Attachments))
	case len(s.Escalate) > maxEscalate:
		return fmt.Errorf("escalate can name up to %d backends, not %d", maxEscalate, len(s.Escalate))
	}
	return nil
}

// Inherit fills in what a follow-up leaves out, and what it cannot change.
func (s *Settings) Inherit(earlier Settings) {
	// A model belongs to its backend.
	if s.Backend == "" || s.Backend == earlier.Backend {
		s.Backend = earlier.Backend
		s.Model = cmp.Or(s.Model, earlier.Model)
	}
	s.Dir = earlier.Dir
	s.Agent = earlier.Agent
	s.Extensions = earlier.Extensions
	s.Tools = earlier.Tools
	s.Mode = cmp.Or(s.Mode, earlier.Mode)
	s.Label = cmp.Or(s.Label, earlier.Label)
	s.Verify = cmp.Or(s.Verify, earlier.Verify)
	s.Repairs = cmp.Or(s.Repairs, earlier.Repairs)
	s.Instructions = cmp.Or(s.Instructions, earlier.Instructions)
	if s.Escalate == nil {
		s.Escalate = earlier.Escalate
	}
}

// Clone returns a specification that shares no slice, map or pointer with this one.
func (s Spec) Clone() Spec {
	s.Parts = slices.Clone(s.Parts)
	for i, part := range s.Parts {
		s.Parts[i].Data = slices.Clone(part.Data)
		s.Parts[i].Bytes = slices.Clone(part.Bytes)
	}
	s.Servers = slices.Clone(s.Servers)
	for i, server := range s.Servers {
		s.Servers[i].Command = slices.Clone(server.Command)
		s.Servers[i].Headers = maps.Clone(server.Headers)
	}
	if s.Repairs != nil {
		s.Repairs = new(*s.Repairs)
	}
	s.Escalate = slices.Clone(s.Escalate)
	s.Tools = slices.Clone(s.Tools)
	s.Attachments = slices.Clone(s.Attachments)
	s.Metadata = slices.Clone(s.Metadata)
	s.OutputSchema = slices.Clone(s.OutputSchema)
	s.Address.Headers = maps.Clone(s.Address.Headers)
	return s
}
