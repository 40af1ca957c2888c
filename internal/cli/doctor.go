package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/doctor"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func (a *app) doctor() *cobra.Command {
	var backend, dir string
	var boundary, asJSON bool
	const short = "Check the engine, the image and the backend, and say how to mend what fails"
	command := withoutArguments("doctor", short, func(ctx context.Context) error {
		if boundary {
			return a.checkBoundary(ctx, dir, asJSON)
		}
		if asJSON {
			return usage(errors.New("--json goes with --boundary"))
		}
		return a.examine(ctx, dir, backend)
	})
	flags := command.Flags()
	flags.StringVar(&backend, "backend", "", "check this backend instead of the default")
	flags.StringVar(&dir, "cd", ".", "check with the policy of this project")
	flags.BoolVar(&boundary, "boundary", false, "instead, try to get out of the sandbox in every way that it promises to stop")
	flags.BoolVar(&asJSON, "json", false, "with --boundary, print JSON")
	a.addBackendCompletion(command)
	return command
}

func (a *app) examine(ctx context.Context, dir, backend string) error {
	passed := doctor.Examine(ctx, a.manager, doctor.Options{
		Dir:      dir,
		Backend:  backend,
		Report:   a.printFinding,
		Progress: a.progress,
		Notify:   a.notice,
	})
	if !passed {
		return exitError{code: exitFailed}
	}
	return nil
}

func (a *app) printFinding(f doctor.Finding) {
	detail := f.Detail
	if f.Err != nil {
		detail = f.Err.Error()
	}
	fmt.Fprintf(a.out, "%-5s %-8s %s\n", okOrFail(f.Err == nil), f.Check, indent(detail, 15))
}

func okOrFail(passed bool) string {
	if passed {
		return "ok"
	}
	return "FAIL"
}

func (a *app) checkBoundary(ctx context.Context, dir string, asJSON bool) error {
	described, err := a.projectOrUser(dir)
	if err != nil {
		return err
	}
	verdicts, err := doctor.TryBoundary(ctx, a.host, described)
	if err != nil {
		return err
	}
	rows := [][]string{{"RESULT", "MODE", "PROTECTION", "THE DELEGATE CANNOT"}}
	passed := 0
	for _, v := range verdicts {
		if v.Passed {
			passed++
		}
		check := text.Line(v.Check+" "+v.Error, 200)
		rows = append(rows, []string{okOrFail(v.Passed), string(v.Mode), string(v.Protection), check})
	}
	if asJSON {
		_, _ = os.Stdout.Write(jsonx.Indented(verdicts))
	} else {
		a.table(rows)
		fmt.Fprintf(a.out, "%d of %d checks passed.\n", passed, len(verdicts))
	}
	if passed < len(verdicts) {
		return exitError{code: exitFailed}
	}
	return nil
}
