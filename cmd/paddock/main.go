// Command paddock hands tasks to cheaper models, whose tools run in a container.
package main

import (
	"os"

	"github.com/paddock/paddock/internal/cli"
	_ "github.com/paddock/paddock/internal/startup"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
