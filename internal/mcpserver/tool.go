package mcpserver

import (
	"context"
	"time"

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
	request mcp.CallToolRequest
	// patience is how long a handler that blocks may do so.
	patience time.Duration
	// limitIsKnown is set if that comes from the host's own limit, or from its having none.
	limitIsKnown bool
	started      time.Time
	// footer becomes a second text block, after a JSON array that has no room for it.
	footer string
	// key is set once it delegates, and is the same for a call that repeats it.
	key string
	// failed marks the result as an error, and leaves its text as it is.
	failed bool
	// needsInput, if set, is the result instead. It has the MCP host ask the user, and call again with their answer.
	needsInput *mcp.CallToolResult
}

// newTool joins a tool's definition to its handler.
func newTool[Args any](name, description string, handle handler[Args], options ...mcp.ToolOption) server.ServerTool {
	tool := mcp.NewTool(name, options...)
	tool.Description = description
	serve := func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		// A call that was cancelled in the queue still arrives here.
		if err := ctx.Err(); err != nil {
			return errorResult(err), nil
		}
		args, err := decodeArguments[Args](tool, jsonx.Raw(request.GetRawArguments()))
		if err != nil {
			return errorResult(err), nil
		}
		c := &call{progress: startProgress(ctx, request), request: request, started: time.Now()}
		defer c.stop()
		said, err := handle(ctx, args, c)
		if err != nil {
			return errorResult(err), nil
		}
		if c.needsInput != nil {
			return c.needsInput, nil
		}
		result := mcp.NewToolResultText(said)
		result.IsError = c.failed
		if c.footer != "" {
			result.Content = append(result.Content, mcp.NewTextContent(c.footer))
		}
		return result, nil
	}
	return server.ServerTool{Tool: tool, Handler: serve}
}

func errorResult(err error) *mcp.CallToolResult {
	return mcp.NewToolResultError("Error: " + text.Clip(err.Error(), filledBytes))
}

// encode returns a result as JSON, in the form in which a handler returns it.
func encode[T any](result T) (string, error) { return string(jsonx.Raw(result)), nil }

// effects is what a tool can do, which hosts use to decide whether to ask the user.
type effects struct{ writes, destroys, callsModel bool }

func (e effects) option() mcp.ToolOption {
	return mcp.WithToolAnnotation(mcp.ToolAnnotation{
		ReadOnlyHint:    new(!e.writes),
		DestructiveHint: new(e.destroys),
		IdempotentHint:  new(!e.writes && !e.callsModel),
		OpenWorldHint:   new(e.callsModel),
	})
}

// The options that tools of several toolsets share.
var (
	readsOnly         = effects{}.option()
	writes            = effects{writes: true}.option()
	destroys          = effects{writes: true, destroys: true}.option()
	sessionOption     = mcp.WithString("sessionId", mcp.Required())
	offsetOption      = mcp.WithInteger("offset", mcp.Description("The last page's next_offset"))
	backendOption     = mcp.WithString("backend", mcp.Description("A name in the user's models.json"))
	attachmentsOption = mcp.WithArray("attachments", mcp.WithStringItems(), mcp.Description("File paths"))
	modelOption       = mcp.WithString("model", mcp.Description("Replaces the backend's model"))
)
