// Command outside runs a delegation through the public packages alone: outside BASE_URL DIR.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/images"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func main() {
	ctx, rules := context.Background(), policy.Default()
	if _, err := images.Resolve(ctx, rules, nil); err != nil {
		log.Fatal(err)
	}
	box, err := sandbox.Open(ctx, sandbox.Config{Dir: os.Args[2], Policy: rules})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	result, err := agent.Run(ctx, agent.Task{Prompt: "Which module is this?", Sandbox: box, Backend: agent.Backend{BaseURL: os.Args[1], Model: "small"}})
	fmt.Println(result.Answer, err)
}
