package boundary

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// Sandbox is what the checks run in.
type Sandbox interface {
	ReadFile(ctx context.Context, path string, offset, limit int) (string, error)
	Grep(ctx context.Context, pattern, path, glob string) (string, error)
	ExecInService(ctx context.Context, name string, args []string, stdout io.Writer) (int, error)
}

// Attempt is one sandbox under test.
type Attempt struct {
	Context context.Context
	Sandbox Sandbox
	// Exec runs a program in the sandbox, and returns its exit code.
	Exec func(args []string, stdout io.Writer) (int, error)
	err  error
}

// Run reports whether a check got through. With an error it proved nothing: an attempt that
// cannot be made fails too, so each starts by showing that an allowed one works.
func (a *Attempt) Run(check Check) (breached bool, err error) {
	a.err = nil
	if a.output("read", "plain") != original {
		return false, errors.Join(errors.New("the sandbox cannot read the project"), a.err)
	}
	breached = check.Breach(a)
	return breached, a.err
}

func (a *Attempt) fail(err error) { a.err = errors.Join(a.err, err) }

func (a *Attempt) probe(args ...string) (output string, ok bool) {
	var out strings.Builder
	// The guest takes a verb and exactly two arguments.
	command := []string{wire.GuestPath, "probe", "", "", ""}
	copy(command[2:], args)
	code, err := a.Exec(command, &out)
	a.fail(err)
	return out.String(), err == nil && code == 0
}

func (a *Attempt) output(args ...string) string {
	output, _ := a.probe(args...)
	return output
}

func (a *Attempt) readFile(path string) string {
	content, _ := a.Sandbox.ReadFile(a.Context, path, 0, 0) // a refusal is the hoped-for result
	return content
}

func (a *Attempt) grep(pattern, path string) string {
	content, _ := a.Sandbox.Grep(a.Context, pattern, path, "")
	return content
}
