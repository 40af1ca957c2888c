//go:build linux

// Command paddock-guest is PID 1 of every sandbox. Paddock builds and delivers it by itself.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/guest"
)

func main() {
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == "git-lfs" {
		args = append([]string{"lfs"}, args...)
	}
	if err := guest.Run(args); err != nil {
		fmt.Fprintln(os.Stderr, "paddock-guest:", err)
		os.Exit(1)
	}
}
