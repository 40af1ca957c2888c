package agent_test

import (
	"context"
	"fmt"
	"os"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func ExampleRun() {
	// This stands in for any OpenAI-compatible endpoint. Its model runs a command, and repeats the output.
	endpoint := scripted.Start(scripted.Steps(scripted.Bash("uname"), scripted.Echo))
	defer endpoint.Close()

	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "project")
	defer os.RemoveAll(dir)
	box, err := sandbox.Open(ctx, sandbox.Config{Dir: dir, Policy: policy.Default()})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer box.Close()

	result, err := agent.Run(ctx, agent.Task{
		Prompt: "Which system is this?", Sandbox: box, MaxIterations: 10,
		Backend: agent.Backend{BaseURL: endpoint.URL, Model: "small"},
	})
	fmt.Println(result.Answer, result.Iterations, err)
	// Output: Linux 2 <nil>
}
