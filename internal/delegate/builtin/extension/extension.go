// Package extension offers a delegate the tools of MCP servers: the user's own, which run outside the sandbox,
// and those of a task in an evaluation, which are reached from inside.
package extension

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/builtin/loop"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

const (
	startTimeout = time.Minute
	callTimeout  = 5 * time.Minute
)

// inherited is all that a server gets of Paddock's environment, which holds the models' keys.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "TMPDIR", "SYSTEMROOT", "APPDATA", "LOCALAPPDATA", "USERPROFILE", "TEMP",
}

// Names returns the names that the servers' tools have for a delegate.
func Names(servers map[string]config.MCPServer) (names []string) {
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		for _, tool := range servers[server].Tools {
			names = append(names, server+"__"+tool)
		}
	}
	return names
}

// Connect starts the servers in dir, and returns their listed tools. The caller must call stop, after an error too.
func Connect(
	ctx context.Context, e env.Env, dir string, servers map[string]config.MCPServer,
) (tools []loop.Tool, stop func(), _ error) {
	var clients []*client.Client
	stop = func() {
		for _, c := range clients {
			_ = c.Close() // a server's exit code is of no interest
		}
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		c, err := newClient(e, dir, servers[name])
		if err != nil {
			return nil, stop, serverError(name, err)
		}
		clients = append(clients, c)
		offered, err := listedTools(ctx, c, name, servers[name].Tools)
		if err != nil {
			return nil, stop, serverError(name, err)
		}
		tools = append(tools, offered...)
	}
	return tools, stop, nil
}

func serverError(name string, err error) error {
	return fmt.Errorf("the MCP server %q: %w; correct [mcp_servers.%[1]s] in config.toml", name, err)
}

// refuseRedirect keeps a server's headers from going wherever it points.
func refuseRedirect(*http.Request, []*http.Request) error {
	return errors.New("its URL redirects, which is not followed")
}

func newClient(e env.Env, dir string, server config.MCPServer) (*client.Client, error) {
	if server.URL != "" {
		return client.NewStreamableHttpClient(server.URL,
			transport.WithHTTPHeaders(server.Headers),
			transport.WithHTTPBasicClient(&http.Client{CheckRedirect: refuseRedirect}))
	}
	newCommand := func(ctx context.Context, program string, _, args []string) (*exec.Cmd, error) {
		command := exec.CommandContext(ctx, program, args...)
		command.Dir = dir
		command.Env = variables(e, server)
		return command, nil
	}
	return client.NewStdioMCPClientWithOptions(server.Command, nil, server.Args,
		transport.WithCommandStderrWriter(io.Discard),
		transport.WithCommandFunc(newCommand))
}

// variables never returns nil, which would give a server the whole environment.
func variables(e env.Env, server config.MCPServer) []string {
	all := []string{}
	for _, name := range inherited {
		if value, set := e.Lookup(name); set {
			all = append(all, name+"="+value)
		}
	}
	for name, value := range server.Env {
		all = append(all, name+"="+value)
	}
	return all
}

// allTools starts a client, and returns what its server offers.
func allTools(ctx context.Context, c *client.Client) ([]mcp.Tool, error) {
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	self := mcp.Implementation{Name: "paddock", Version: "1"}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: self}}); err != nil {
		return nil, err
	}
	list, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, err
	}
	return list.Tools, nil
}

func listedTools(ctx context.Context, c *client.Client, server string, names []string) (tools []loop.Tool, _ error) {
	all, err := allTools(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(tool mcp.Tool) bool { return tool.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("it has no tool %q", name)
		}
		tools = append(tools, offer(c, server+"__"+name, all[i]))
	}
	return tools, nil
}

// offer returns a server's tool as a delegate has it.
func offer(c *client.Client, name string, tool mcp.Tool) loop.Tool {
	definition, _ := jsonx.Lenient[struct{ InputSchema json.RawMessage }](jsonx.Raw(tool)) // it was JSON a moment ago
	return loop.Tool{
		Name:        name,
		Description: tool.Description,
		Parameters:  definition.InputSchema,
		Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			return call(ctx, c, tool.Name, arguments)
		},
	}
}

func call(ctx context.Context, c *client.Client, name string, arguments json.RawMessage) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: name, Arguments: arguments}})
	if err != nil {
		return "", errors.New(text.Clip(err.Error(), wire.MaxText))
	}
	var parts []string
	for _, content := range result.Content {
		if words, ok := mcp.AsTextContent(content); ok {
			parts = append(parts, words.Text)
		} else {
			parts = append(parts, "[content that is not text]")
		}
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		parts = append(parts, string(jsonx.Raw(result.StructuredContent)))
	}
	output := text.Clip(text.Clean(strings.Join(parts, "\n")), wire.MaxText)
	if result.IsError {
		return "", errors.New(output)
	}
	return output, nil
}
