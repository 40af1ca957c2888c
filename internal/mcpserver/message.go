package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A message is what a caller of the runs toolset says.
type message struct {
	Role     string            `json:"role"`
	Parts    []json.RawMessage `json:"parts"`
	Metadata json.RawMessage   `json:"metadata"`
}

// A givenPart is a part as a caller writes it. A file's fields may be under "file", as A2A 0.3 has them.
type givenPart struct {
	spec.Part
	File *spec.Part
}

// read returns the parts, and their text.
func (m message) read(forRemote bool) (parts []spec.Part, joined string, _ error) {
	for i, raw := range m.Parts {
		part, err := decodePart(raw)
		if err != nil {
			return nil, "", partError(i, err)
		}
		parts = append(parts, part)
	}
	var texts []string
	for i, part := range parts {
		said, err := textOf(part, forRemote)
		if err != nil {
			return nil, "", partError(i, err)
		}
		texts = append(texts, said)
	}
	return parts, strings.Join(texts, "\n\n"), nil
}

func partError(index int, err error) error {
	return fmt.Errorf("input_message.parts[%d]: %w", index, err)
}

func decodePart(raw json.RawMessage) (spec.Part, error) {
	given, err := jsonx.Lenient[givenPart](raw)
	if err != nil {
		return spec.Part{}, err
	}
	part := given.Part
	if given.File != nil {
		part = *given.File
		part.Type = given.Type
	}
	if !hasContent(part) {
		return part, errors.New(`a part is {type: "text", text}, {type: "data", data} or {type: "file", uri or bytes}`)
	}
	return part, nil
}

// hasContent reports whether a part has the field that its type needs.
func hasContent(part spec.Part) bool {
	switch part.Type {
	case "text":
		return part.Text != ""
	case "data":
		return part.Data != nil
	case "file":
		return part.URI != "" || len(part.Bytes) > 0
	}
	return false
}

// textOf words a part for a prompt. A file's URI is only passed on: the delegate reads it if its sandbox has it.
// Only a remote agent can take a file that is not text.
func textOf(part spec.Part, forRemote bool) (string, error) {
	if part.Type != "file" {
		return part.Text + string(part.Data), nil
	}
	if len(part.Bytes) == 0 || forRemote {
		return "See the file " + cmp.Or(strings.TrimPrefix(part.URI, "file://"), part.Name), nil
	}
	content, err := text.Decode(part.Bytes)
	if err != nil {
		return "", err
	}
	return "The file " + part.Name + ":\n" + content, nil
}
