package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// A verdict is one boundary check in one mode.
type verdict struct {
	Mode       policy.Mode         `json:"mode"`
	Protection boundary.Protection `json:"protection"`
	Check      string              `json:"check"`
	Passed     bool                `json:"passed"`
	Error      string              `json:"error,omitempty"`
}

// checkBoundary runs the checks in each mode that the project's policy allows.
func (a *app) checkBoundary(ctx context.Context, dir string, asJSON bool) error {
	described, err := a.projectOrUser(dir)
	if err != nil {
		return err
	}
	var verdicts []verdict
	for _, mode := range []policy.Mode{policy.ReadOnly, policy.Staged, policy.ReadWrite} {
		if _, err := described.Policy.Choose(mode, nil); err != nil {
			break
		}
		more, err := a.tryMode(ctx, described, mode)
		if err != nil && mode == policy.ReadWrite && !errors.Is(err, box.ErrUnavailable) {
			a.notice(err.Error()) // the engine does not offer that mode
		} else if err != nil {
			return err
		}
		verdicts = append(verdicts, more...)
	}
	lines, failed := []string{"RESULT\tMODE\tPROTECTION\tTHE DELEGATE CANNOT"}, 0
	for _, v := range verdicts {
		result := "ok"
		if !v.Passed {
			result, failed = "FAIL", failed+1
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s", result, v.Mode, v.Protection, text.Line(v.Check+" "+v.Error, 200)))
	}
	if asJSON {
		_, _ = os.Stdout.Write(jsonx.Indented(verdicts))
	} else {
		a.table(lines)
		fmt.Fprintf(a.out, "%d of %d checks passed.\n", len(verdicts)-failed, len(verdicts))
	}
	if failed > 0 {
		return exitError{code: exitFailed}
	}
	return nil
}

func (a *app) tryMode(ctx context.Context, described box.Config, mode policy.Mode) (verdicts []verdict, err error) {
	scene, err := boundary.NewScene(ctx)
	if err != nil {
		return nil, err
	}
	defer scene.Close()
	if strings.Contains(described.Runtime, "runsc") {
		scene.RemoveSpecialFiles() // a project that has one is refused there
	}
	described = elsewhere(described, scene.Dir, mode)
	described.Policy, described.Notify = scene.Policy(described.Policy), nil
	sandbox, err := box.Open(ctx, a.host, described)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	attempt := &boundary.Attempt{Context: ctx, Sandbox: sandbox, Exec: func(args []string, stdout io.Writer) (int, error) {
		exit, err := sandbox.Exec(ctx, box.Command{Args: args, Stdout: stdout, Timeout: probeTimeout})
		return exit.Code, err
	}}
	for _, check := range boundary.Checks(scene, described.Policy) {
		breached, err := attempt.Run(check)
		if errors.Is(err, box.ErrUnavailable) || ctx.Err() != nil {
			return nil, err
		}
		v := verdict{Mode: mode, Protection: check.Protection, Check: check.Name, Passed: !breached && err == nil}
		if err != nil {
			v.Error = "(not shown: " + err.Error() + ")"
		}
		verdicts = append(verdicts, v)
	}
	return verdicts, nil
}
