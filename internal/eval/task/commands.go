package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/text"
)

// MustRun runs a command that has to succeed.
func MustRun(ctx context.Context, sandbox *box.Sandbox, command box.Command) error {
	var complaint text.TailWriter
	command.Stderr = &complaint
	command.Timeout = cmp.Or(command.Timeout, DefaultTimeout)
	exit, err := sandbox.Exec(ctx, command)
	if err != nil || exit.Code == 0 {
		return err
	}
	if said := text.Line(complaint.String(), 500); said != "" {
		return errors.New(said)
	}
	return fmt.Errorf("exit code %d", exit.Code)
}

// Pipe feeds what produce writes to consume.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(w)
		w.CloseWithError(err)
		produced <- err
	}()
	errConsume := consume(r)
	if errConsume == nil {
		_, _ = io.Copy(io.Discard, r) // the producer's error comes next
	}
	r.CloseWithError(errConsume)
	errProduce := <-produced
	return cmp.Or(errConsume, errProduce)
}
