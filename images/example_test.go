package images_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock/images"
	"github.com/paddock/paddock/policy"
)

// The name depends only on the inputs, so the second call builds nothing.
func ExampleResolve() {
	p := policy.Default()
	p.Image.Setup = []string{"echo ready >/etc/motd"}
	first, err := images.Resolve(context.Background(), p, nil)
	if err != nil {
		log.Fatal(err)
	}
	second, err := images.Resolve(context.Background(), p, func(line string) { fmt.Println(line) })
	fmt.Println(first == second, err)
	// Output: true <nil>
}
