// Command demo is an MCP host that hands Paddock one task on the source of Go's standard library.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/text"
)

//go:embed recording.json
var recorded []byte

// A recording is a real model's side of a conversation.
type recording struct {
	Model   string          `json:"model"`
	Task    string          `json:"task"`
	Replies []model.Message `json:"replies"`
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PADDOCK")
		os.Exit(2)
	}
	if err := demo(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, text.Printable(err.Error()))
		os.Exit(1)
	}
}

func demo(ctx context.Context, paddock string) error {
	var r recording
	goroot, errRoot := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	settings, errConfig := config.Load(env.Process())
	if err := errors.Join(json.Unmarshal(recorded, &r), errRoot, errConfig); err != nil {
		return err
	}
	var env []string
	switch backend, err := settings.Backend("", ""); {
	case errors.Is(err, config.ErrNoBackend):
		fmt.Printf("No backend is configured, so the model's side is a replay, recorded from %s.\n"+
			"The tools run for real, in a container.\n", r.Model)
		server := scripted.Start(r.replay)
		defer server.Close()
		env = []string{"DELEGATE_BASE_URL=" + server.URL, "DELEGATE_MODEL=replay"}
	case err != nil:
		return err
	default:
		fmt.Printf("Using %s, on backend %q.\n", backend.Model, backend.Name)
	}
	host, err := client.NewStdioMCPClient(paddock, env, "serve")
	if err != nil {
		return err
	}
	defer host.Close()
	return delegate(ctx, host, r.Task, filepath.Join(strings.TrimSpace(string(goroot)), "src"))
}

func (r recording) replay(_ context.Context, request scripted.Request) scripted.Reply {
	if request.Turn() > 0 {
		fmt.Println("  The tool returned:", text.Line(request.Last(), 300))
	}
	// The reply carries no usage: no tokens were spent.
	reply, _ := json.Marshal(r.Replies[min(request.Turn(), len(r.Replies)-1)])
	return scripted.Reply{Status: 200, Body: `{"choices":[{"message":` + string(reply) + `}]}`}
}

func delegate(ctx context.Context, host *client.Client, task, dir string) error {
	host.OnNotification(func(n mcp.JSONRPCNotification) { fmt.Println(" ", n.Params.AdditionalFields["message"]) })
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "demo", Version: "1"}}
	if _, err := host.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		return err
	}
	fmt.Printf("\ndelegate_agentic_task in %s\n  %q\n\n", dir, task)
	result, err := host.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name:      "delegate_agentic_task",
		Arguments: map[string]string{"task": task, "working_dir": dir},
		Meta:      &mcp.Meta{ProgressToken: "demo"},
	}})
	if err != nil {
		return err
	}
	answer := mcp.GetTextFromContent(result.Content[0])
	if result.IsError {
		return errors.New(answer)
	}
	fmt.Printf("\nAll that comes back to the host:\n\n%s\n", text.Printable(answer))
	return nil
}
