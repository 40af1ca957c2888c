package session

import (
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxList      = 1500
	summaryLines = 12
	// maxDiff bounds the patch that a result holds, so that its answer and its verdict fit beside it.
	maxDiff = 3000
)

// A change is what a try has left in its layer, or in the project.
type change struct {
	// summary is nil if that cannot be read, or the mode allows none.
	summary *store.Changes
	// touched has lines of `git status --porcelain`, and lines counts those of the diff.
	touched []string
	lines   int
}

func (t *try) describeChange() change {
	if t.layer == "" {
		touched := t.sandbox.Touched()
		summary := text.Count(len(touched), "file") + " changed\n" + text.Clip(strings.Join(touched, "\n"), maxList)
		return change{summary: &store.Changes{Files: len(touched), Direct: true, Summary: summary}, touched: touched}
	}
	layer := t.run.layerAt(t.layer)
	review, err := layer.Review(nil)
	if err != nil {
		t.run.notice("The staged changes cannot be read: " + err.Error())
		return change{}
	}
	if layer.Unsettled() {
		t.run.notice("The container was lost, so the last call's changes may be missing here. A review looks for them again.")
	}
	return changeOf(review, t.sandbox.Masker())
}

func changeOf(review changes.Review, masker *secrets.Masker) change {
	c := change{summary: &store.Changes{
		Revision: review.Revision,
		Files:    len(review.Files),
		Withheld: len(review.Withheld),
		Summary:  review.Summary(summaryLines),
	}}
	for _, file := range review.Files {
		c.touched = append(c.touched, file.Porcelain())
		c.lines += max(file.Added+file.Removed, 1)
		if file.Flag != "" && len(c.summary.Flags) < summaryLines {
			flag := store.Flag{Path: text.Clip(patch.Quote(string(file.Path)), 200), Flag: text.Clip(file.Flag, 200)}
			c.summary.Flags = append(c.summary.Flags, flag)
		}
	}
	// Every line of a diff takes at least two bytes.
	if c.lines <= maxDiff/2 {
		if diff := text.Escaped(review.Diff()); len(diff) <= maxDiff {
			c.summary.Diff = masker.Mask(diff, "the diff")
		}
	}
	return c
}
