//go:build linux

// Command paddock-guest is PID 1 of every sandbox. Paddock builds and delivers it by itself.
package main

import (
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/guest"
)

func main() {
	if err := guest.Run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "paddock-guest:", err)
		os.Exit(1)
	}
}
