package a2a

import (
	"cmp"
	"fmt"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func outgoing(parts []spec.Part) (sent []*protocol.Part) {
	for _, p := range parts {
		part := protocol.NewTextPart(p.Text)
		switch {
		case p.Type == "data":
			data, _ := jsonx.Lenient[any](p.Data) // the library takes it decoded
			part = protocol.NewDataPart(data)
		case p.Type == "file" && len(p.Bytes) > 0:
			part = protocol.NewRawPart(p.Bytes)
		case p.Type == "file":
			part = protocol.NewFileURLPart(protocol.URL(p.URI), p.MediaType)
		}
		part.Filename = p.Name
		part.MediaType = p.MediaType
		sent = append(sent, part)
	}
	return sent
}

// incoming fetches no URI: the agent could name any.
func incoming(received protocol.ContentParts) (parts []spec.Part) {
	for _, part := range received {
		switch {
		case part == nil:
		case part.Data() != nil:
			parts = append(parts, spec.Part{Type: "data", Data: jsonx.Raw(part.Data())})
		case part.URL() != "" || part.Raw() != nil:
			parts = append(parts, spec.Part{
				Type:      "file",
				Name:      part.Filename,
				MediaType: part.MediaType,
				URI:       string(part.URL()),
				Bytes:     part.Raw(),
			})
		default:
			parts = append(parts, spec.TextPart(part.Text()))
		}
	}
	return parts
}

// wordsOf joins parts for a reader. Text that was streamed in pieces is one text.
func wordsOf(received protocol.ContentParts) string {
	var words strings.Builder
	for _, p := range incoming(received) {
		switch p.Type {
		case "text":
			words.WriteString(p.Text)
		case "data":
			fmt.Fprintf(&words, "\n%s\n", p.Data)
		default:
			fmt.Fprintf(&words, "\n[file %s]\n", cmp.Or(p.URI, fmt.Sprintf("%s, %d bytes", p.Name, len(p.Bytes))))
		}
	}
	return strings.TrimSpace(words.String())
}
