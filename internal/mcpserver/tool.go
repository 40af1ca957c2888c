package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A handler returns a tool's text. An error becomes a result that starts "Error: ", never a protocol error.
type handler[Args any] func(ctx context.Context, args Args, c *call) (string, error)

// A call is what a handler can say besides its text.
type call struct {
	*progress
	// footer becomes a second text block, after a JSON array that has no room for it.
	footer string
	// failed marks the result as an error, and leaves its text as it is.
	failed bool
}

// newTool decodes arguments strictly: the library's own getters would take a bad value for the default.
func newTool[Args any](name, description string, handle handler[Args], options ...mcp.ToolOption) server.ServerTool {
	tool := mcp.NewTool(name, append(options, mcp.WithDescription(description))...)
	run := func(ctx context.Context, request mcp.CallToolRequest, c *call) (string, error) {
		// A call that was cancelled in the queue still arrives here.
		if err := ctx.Err(); err != nil {
			return "", err
		}
		raw := jsonx.Raw(request.GetRawArguments())
		args, err := jsonx.Strict[Args](raw)
		if err != nil {
			return "", fmt.Errorf("arguments of %s: %w", name, err)
		}
		given, _ := jsonx.Lenient[map[string]json.RawMessage](raw)
		for _, key := range tool.InputSchema.Required {
			if value := string(given[key]); value == "" || value == "null" {
				return "", fmt.Errorf("%s needs the argument %q", name, key)
			}
		}
		c.progress = startProgress(ctx, request)
		defer c.stop()
		return handle(ctx, args, c)
	}
	return server.ServerTool{Tool: tool, Handler: func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var c call
		said, err := run(ctx, request, &c)
		if err != nil {
			return mcp.NewToolResultError("Error: " + text.Clip(err.Error(), maxResult-frameBytes/4)), nil
		}
		result := mcp.NewToolResultText(said)
		if result.IsError = c.failed; c.footer != "" {
			result.Content = append(result.Content, mcp.NewTextContent(c.footer))
		}
		return result, nil
	}}
}

// effects is what a tool can do, which hosts use to decide whether to ask the user.
type effects struct{ writes, destroys, callsModel bool }

func (e effects) option() mcp.ToolOption {
	return mcp.WithToolAnnotation(mcp.ToolAnnotation{
		ReadOnlyHint: new(!e.writes), DestructiveHint: new(e.destroys), IdempotentHint: new(!e.writes && !e.callsModel), OpenWorldHint: new(e.callsModel),
	})
}

// within returns an optional number, or its default, and refuses one out of range.
func within(name string, value *jsonx.Int, fallback, low, high int) (int, error) {
	if value == nil {
		return fallback, nil
	}
	if int(*value) < low || int(*value) > high {
		return 0, fmt.Errorf("%s must be from %d to %d, not %d", name, low, high, *value)
	}
	return int(*value), nil
}
