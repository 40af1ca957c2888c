package client

import (
	"github.com/paddock/paddock/internal/model/chat"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/model/messages"
	"github.com/paddock/paddock/internal/model/responses"
)

// api is a wire format that a backend can name.
type api struct {
	format.Format
	// originTag goes into the origin of stored messages, so it never changes. Any word of its own will do.
	originTag string
}

const defaultAPI = "chat"

var apis = map[string]api{
	"chat":      {chat.Format{}, "false"},
	"responses": {responses.Format{}, "true"},
	"messages":  {messages.Format{}, "messages"},
}

func (c *Client) api() api {
	if named, known := apis[c.API]; known {
		return named
	}
	return apis[defaultAPI]
}
