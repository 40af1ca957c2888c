// Package policy says what a delegate may do.
package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Mode says what becomes of a delegate's writes to the working directory.
type Mode string

// The modes.
const (
	// ReadOnly makes the kernel refuse them.
	ReadOnly Mode = "read-only"
	// Staged keeps them in a private layer, until they are applied.
	Staged Mode = "staged"
)

// Policy is all that a sandbox allows. Start from Default or Load.
type Policy struct {
	Mode   Mode
	Image  Image
	Limits Limits
}

// Image chooses the sandbox's image. The zero value is PADDOCK_IMAGE, else Paddock's default image.
type Image struct {
	// Name is any Linux image. It is pulled if the engine lacks it.
	Name string
}

// Limits bounds what a sandbox can use.
type Limits struct {
	// Memory is in bytes, and includes the files in /tmp and the home directory.
	Memory int64
	CPUs   float64
	// Pids counts processes and threads.
	Pids int64
	// Disk bounds the staged changes, in bytes.
	Disk int64
	// CommandTimeout is how long a command runs when it names no time of its own.
	CommandTimeout time.Duration
}

// Default returns the built-in policy: read-only, with no network.
func Default() Policy {
	return Policy{Mode: ReadOnly, Limits: Limits{Memory: 2 << 30, CPUs: 2, Pids: 512, Disk: 4 << 30, CommandTimeout: 2 * time.Minute}}
}

// Load returns the policy for a working directory.
func Load(dir string) (Policy, error) {
	for {
		file := filepath.Join(dir, ".paddock.toml")
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return Policy{}, fmt.Errorf("%s: project policies are not supported yet, and Paddock will not run without the rules in it; move the file away to use the defaults", file)
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return Default(), nil
		}
		dir = filepath.Dir(dir)
	}
}

// Validate reports the first value with which no sandbox can run. A zero limit is an error, not "none".
func (p Policy) Validate() error {
	switch {
	case p.Mode == "read-write":
		return fmt.Errorf("mode %q is not supported yet; use read-only or staged", p.Mode)
	case p.Mode != ReadOnly && p.Mode != Staged:
		return fmt.Errorf("unknown mode %q; use read-only or staged", p.Mode)
	case p.Limits.Memory < 64<<20:
		return errors.New("limits.memory must be at least 64MiB")
	case !(p.Limits.CPUs >= 0.01):
		return errors.New("limits.cpus must be at least 0.01")
	case p.Limits.Pids < 64:
		return errors.New("limits.pids must be at least 64")
	case p.Limits.Disk < 16<<20:
		return errors.New("limits.disk must be at least 16MiB")
	case p.Limits.CommandTimeout <= 0:
		return errors.New("limits.command_timeout must be above zero")
	}
	return nil
}
