package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/text"
)

// A message is what a caller of the runs toolset says.
type message struct {
	Role     string            `json:"role"`
	Parts    []json.RawMessage `json:"parts"`
	Metadata json.RawMessage   `json:"metadata"`
}

type part struct {
	Type, Text string
	Data       json.RawMessage
	file
	File file
}

type file struct {
	Name, URI string
	Bytes     []byte
}

// text joins the parts. A file's URI is only passed on: the delegate reads it if its sandbox has it.
func (m *message) text() (string, error) {
	if m == nil {
		return "", nil
	}
	var said []string
	for i, raw := range m.Parts {
		p, err := jsonx.Lenient[part](raw)
		content := slices.Concat(p.Bytes, p.File.Bytes)
		switch uri := cmp.Or(p.URI, p.File.URI); {
		case err != nil:
		case p.Type == "text" && p.Text != "":
			said = append(said, p.Text)
		case p.Type == "data" && p.Data != nil:
			said = append(said, string(p.Data))
		case p.Type == "file" && len(content) > 0:
			var decoded string
			decoded, err = text.Decode(content)
			said = append(said, "The file "+cmp.Or(p.Name, p.File.Name)+":\n"+decoded)
		case p.Type == "file" && uri != "":
			said = append(said, "See the file "+strings.TrimPrefix(uri, "file://"))
		default:
			err = errors.New(`a part is {type: "text", text}, {type: "data", data} or {type: "file", uri or bytes}`)
		}
		if err != nil {
			return "", fmt.Errorf("input_message.parts[%d]: %w", i, err)
		}
	}
	return strings.Join(said, "\n\n"), nil
}
