// Command paddock hands tasks to cheaper models, whose tools run in a container.
package main

import (
	"os"

	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
)

func main() {
	h := host.New(env.Process(), os.Stderr)
	code := cli.Main(h, os.Args[1:])
	h.Close()
	os.Exit(code)
}
