package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
)

const (
	// These are Docker's defaults.
	healthTime    = 30 * time.Second
	healthRetries = 3
	// healthPause is the longest wait between two checks. Only the deadline goes by a check's own interval.
	healthPause = 250 * time.Millisecond
)

// A Runner runs a program in a container, and returns its exit code.
type Runner func(args []string, timeout time.Duration, output io.Writer) (int, error)

// UnhealthyError says that a health check kept failing.
type UnhealthyError struct{ error }

// OrImages fills in what a Compose file leaves out of a check from the image's.
func OrImages(own, ofImage engine.Health) engine.Health {
	if len(own.Test) == 0 {
		own.Test = ofImage.Test
	}
	own.Interval = cmp.Or(own.Interval, ofImage.Interval)
	own.Timeout = cmp.Or(own.Timeout, ofImage.Timeout)
	own.StartPeriod = cmp.Or(own.StartPeriod, ofImage.StartPeriod)
	own.Retries = cmp.Or(own.Retries, ofImage.Retries)
	return own
}

// AwaitHealth runs a check, if there is one, until it passes or has had the time that Docker would give it.
func AwaitHealth(ctx context.Context, check engine.Health, run Runner) error {
	if len(check.Test) < 2 || check.Test[0] == "NONE" {
		return nil
	}
	args := check.Test[1:]
	if check.Test[0] == "CMD-SHELL" {
		args = []string{"/bin/sh", "-c", strings.Join(args, " ")}
	}
	interval := cmp.Or(check.Interval, healthTime)
	retries := cmp.Or(check.Retries, healthRetries)
	deadline := time.Now().Add(check.StartPeriod + time.Duration(retries)*interval)
	for failures := 1; ; failures++ {
		var output text.TailWriter
		code, err := run(args, cmp.Or(check.Timeout, healthTime), &output)
		if err != nil || code == 0 {
			return err
		}
		if failures >= retries && time.Now().After(deadline) {
			said := strings.TrimSuffix(": "+text.Line(text.Tail(output.String(), 300), 300), ": ")
			return UnhealthyError{fmt.Errorf("its health check still exits with code %d%s", code, said)}
		}
		select {
		case <-time.After(min(interval, healthPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
