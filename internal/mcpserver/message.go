package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A message is what a caller of the runs toolset says.
type message struct {
	Role     string            `json:"role"`
	Parts    []json.RawMessage `json:"parts"`
	Metadata json.RawMessage   `json:"metadata"`
}

// parts also takes a file's fields under "file", as A2A 0.3 has them.
func (m *message) parts() (parts []delegate.Part, _ error) {
	for i, raw := range cmp.Or(m, &message{}).Parts {
		given, err := jsonx.Lenient[struct {
			delegate.Part
			File *delegate.Part
		}](raw)
		p := *cmp.Or(given.File, &given.Part)
		if p.Type = given.Type; err == nil && !map[string]bool{"text": p.Text != "", "data": p.Data != nil, "file": p.URI != "" || len(p.Bytes) > 0}[p.Type] {
			err = errors.New(`a part is {type: "text", text}, {type: "data", data} or {type: "file", uri or bytes}`)
		}
		if err != nil {
			return nil, fmt.Errorf("input_message.parts[%d]: %w", i, err)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// read returns the parts, and their text. A file's URI is only passed on: the delegate reads it if its sandbox has it.
// Only a remote agent can take a file that is not text.
func (m *message) read(forRemote bool) (parts []delegate.Part, joined string, err error) {
	parts, err = m.parts()
	var said []string
	for i, p := range parts {
		switch {
		case p.Type != "file":
			said = append(said, p.Text+string(p.Data))
		case len(p.Bytes) == 0 || forRemote:
			said = append(said, "See the file "+cmp.Or(strings.TrimPrefix(p.URI, "file://"), p.Name))
		default:
			decoded, err := text.Decode(p.Bytes)
			if err != nil {
				return nil, "", fmt.Errorf("input_message.parts[%d]: %w", i, err)
			}
			said = append(said, "The file "+p.Name+":\n"+decoded)
		}
	}
	return parts, strings.Join(said, "\n\n"), err
}
