package memcopy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// Rules implements workcopy.Checker.
func (p *Project) Rules() workcopy.Rules {
	return workcopy.Rules{Dir: "/project", Below: ".", KnownFailures: p.KnownFailures}
}

// ReadFile implements workcopy.Checker.
func (p *Project) ReadFile(name string) string { return p.Files[name] }

// FlagChecks implements workcopy.Checker.
func (*Project) FlagChecks(workcopy.Copy, []wire.Path) error { return nil }

// BeginCheck implements workcopy.Checker.
func (*Project) BeginCheck(workcopy.Copy) func(changes.Checked, changes.Generated) {
	return func(changes.Checked, changes.Generated) {}
}

// Mask implements workcopy.Checker.
func (p *Project) Mask(_ workcopy.Copy, text string) string {
	if p.Secret == "" {
		return text
	}
	return strings.ReplaceAll(text, p.Secret, "[masked]")
}

// Baseline implements workcopy.Checker.
func (p *Project) Baseline(ctx context.Context, _ string, with []patch.File, isolated func()) (workcopy.Baseline, error) {
	isolated()
	check := workcopy.Check{}
	check.Variation.With = with
	run, err := p.Test(ctx, nil, check)
	return workcopy.Baseline{Verification: run}, err
}

// Test implements workcopy.Checker.
func (p *Project) Test(ctx context.Context, of workcopy.Copy, check workcopy.Check) (box.Verification, error) {
	files := maps.Clone(p.Files)
	if of != nil {
		files = of.(*Copy).Files()
	}
	for file := range check.Variation.Without {
		files[string(file)] = p.Files[string(file)]
	}
	for _, file := range slices.Concat(check.Variation.Generated, check.Variation.With) {
		files[file.Path] = file.Content
	}
	if p.Suite != nil {
		return p.Suite(ctx, files, check)
	}
	code, output := p.Command(ctx, files)
	run := box.Verification{Report: output, Excerpt: output, FailedOtherwise: code != 0, Opened: check.Watch}
	run.Code = code
	return run, ctx.Err()
}
