package sandbox_test

import (
	"context"
	"fmt"
	"os"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "project")
	defer os.RemoveAll(dir)

	box, err := sandbox.Open(ctx, sandbox.Config{Dir: dir, Policy: policy.Default()})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer box.Close()
	exit, err := box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", "touch file || echo read-only"}, Stdout: os.Stdout})
	fmt.Println(exit.Code, err)
	// Output:
	// read-only
	// 0 <nil>
}
