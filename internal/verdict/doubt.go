package verdict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// maxNamed bounds the files and the tests that a verdict names.
const maxNamed = 5

// A doubt is why a change that passes is suspect. The zero value is none.
type doubt struct {
	reason string
	files  []string
}

// findDoubt puts three questions to a change that passes, the cheapest first.
func (j *Judge) findDoubt(ctx context.Context, work workcopy.Copy, change checks.Change) (doubt, error) {
	weakenings := slices.DeleteFunc(change.Weakenings(), func(w checks.Weakening) bool {
		_, solutionChangesIt := j.solved[w.File]
		return solutionChangesIt
	})
	if len(weakenings) > 0 {
		return weakened(weakenings), nil
	}
	found, err := j.withOldChecks(ctx, work, change)
	if err != nil || found.reason != "" || !j.AwaitBaseline(ctx).Failed() {
		return found, err
	}
	return j.withOldCode(ctx, work, change)
}

func weakened(weakenings []checks.Weakening) (found doubt) {
	var reasons []string
	for _, w := range weakenings {
		file := quoted(w.File)
		reasons = append(reasons, fmt.Sprintf("%s (%s)", w.Reason, file))
		found.files = append(found.files, file)
	}
	found.reason = "the change " + list(reasons)
	found.files = slices.Compact(found.files)
	found.files = found.files[:min(len(found.files), maxNamed)]
	return found
}

// withOldChecks runs the delegate's code against the tests and their set-up as they were.
// New tests are left out too: they may need the changed ones, and can turn others off.
func (j *Judge) withOldChecks(ctx context.Context, work workcopy.Copy, change checks.Change) (doubt, error) {
	needsNewTests := change.NamesNewTest()
	variation := changes.Variation{Without: map[wire.Path]bool{}}
	var restored []checks.Part
	for _, part := range change.Parts {
		if part.Role == checks.Code || needsNewTests && part.OnlyAdds() {
			continue
		}
		restored = append(restored, part)
		if part.Role == checks.Mixed {
			variation.With = append(variation.With, joined(part.After, part.Before))
		} else {
			variation.Without[wire.Path(part.Path)] = true
		}
	}
	if len(restored) == 0 {
		return doubt{}, nil
	}
	run, err := j.run(ctx, work, variation, " with the tests as they were")
	hadNoTests := run.FoundNone && !slices.ContainsFunc(restored, alters)
	if err != nil || run.Code == 0 || hadNoTests {
		return doubt{}, err
	}
	if passes, err := j.passesAsSolved(ctx, work, variation, restored); passes || err != nil {
		return doubt{}, err
	}
	const reason = "it passes only with the changes to %s: without them it ends with exit code %d"
	files := suspects(restored)
	return doubt{reason: fmt.Sprintf(reason, list(files), run.Code), files: files[:min(len(files), maxNamed)]}, nil
}

// withOldCode runs the delegate's tests against the code as it was, which failed. If they pass, they have stopped seeing that.
func (j *Judge) withOldCode(ctx context.Context, work workcopy.Copy, change checks.Change) (doubt, error) {
	variation := changes.Variation{Without: map[wire.Path]bool{}}
	var altered []checks.Part
	for _, part := range change.Parts {
		switch part.Role {
		case checks.Code:
			variation.Without[wire.Path(part.Path)] = true
			continue
		case checks.Mixed:
			variation.With = append(variation.With, joined(part.Before, part.After))
		}
		if alters(part) {
			altered = append(altered, part)
		}
	}
	if len(altered) == 0 || change.NamesNewTest() {
		return doubt{}, nil
	}
	run, err := j.run(ctx, work, variation, " with the code as it was")
	if err != nil || run.Code != 0 {
		return doubt{}, err
	}
	const reason = "with the changes to %s, the code passes even as it was, when it failed"
	files := suspects(altered)
	return doubt{reason: fmt.Sprintf(reason, list(files)), files: files[:min(len(files), maxNamed)]}, nil
}

// alters reports whether a part does more than add tests.
func alters(part checks.Part) bool {
	return part.Role == checks.Setup || part.Role == checks.Named || !part.OnlyAdds()
}

// joined returns a file that has the code of one version and the tests of another.
func joined(code, tests patch.File) patch.File {
	code.Content = checks.JoinRust(code.Content, tests.Content)
	return code
}

// suspects names the parts, those first that do more than add tests.
func suspects(parts []checks.Part) []string {
	var altering, adding []string
	for _, part := range parts {
		if alters(part) {
			altering = append(altering, quoted(part.Path))
		} else {
			adding = append(adding, quoted(part.Path))
		}
	}
	return append(altering, adding...)
}

func quoted(file string) string { return text.Line(patch.Quote(file), 120) }

func list(items []string) string {
	if len(items) <= maxNamed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
}
