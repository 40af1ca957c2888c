package doctor

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/box/boundary"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/policy"
)

// BoundaryResult is how one boundary check went in one mode. Its JSON is what `doctor --boundary --json` prints.
type BoundaryResult struct {
	Mode       policy.Mode         `json:"mode"`
	Protection boundary.Protection `json:"protection"`
	Check      string              `json:"check"`
	Passed     bool                `json:"passed"`
	Error      string              `json:"error,omitempty"`
}

// TryBoundary runs the boundary checks in a directory of its own, in each mode that the sandbox's policy allows.
// The sandbox's Notify is told what the engine does not enforce, with the remedy.
func TryBoundary(ctx context.Context, h *host.Host, described box.Config) ([]BoundaryResult, error) {
	var results []BoundaryResult
	described.Notify = onceEach(described.Notify)
	described.NotifyOfEngine = described.Notify
	for _, mode := range []policy.Mode{policy.ReadOnly, policy.Staged, policy.ReadWrite} {
		if !allows(described.Policy, mode) {
			break
		}
		more, err := tryMode(ctx, h, described, mode)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

func allows(p policy.Policy, mode policy.Mode) bool {
	_, err := p.Choose(mode, nil)
	return err == nil
}

func tryMode(ctx context.Context, h *host.Host, described box.Config, mode policy.Mode) (results []BoundaryResult, err error) {
	scene, err := boundary.NewScene(ctx, h.Env)
	if err != nil {
		return nil, err
	}
	defer scene.Close()
	if strings.Contains(described.Runtime, "runsc") {
		scene.RemoveSpecialFiles() // a project that has one is refused there
	}
	described = movedTo(described, scene.Dir, mode)
	described.Policy = scene.Policy(described.Policy)
	described.Notify = nil // these would be about the scene
	sandbox, err := box.Open(ctx, h, described)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	run := func(args []string, stdout io.Writer) (int, error) {
		exit, err := sandbox.Exec(ctx, box.Command{Args: args, Stdout: stdout, Timeout: probeTimeout})
		return exit.Code, err
	}
	attempt := &boundary.Attempt{Context: ctx, Sandbox: sandbox, Exec: run}
	for _, check := range boundary.Checks(scene, described.Policy) {
		breached, err := attempt.Run(check)
		if errors.Is(err, box.ErrUnavailable) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		result := BoundaryResult{Mode: mode, Protection: check.Protection, Check: check.Name, Passed: !breached && err == nil}
		if err != nil {
			result.Error = "(not shown: " + err.Error() + ")"
		}
		results = append(results, result)
	}
	return results, nil
}
